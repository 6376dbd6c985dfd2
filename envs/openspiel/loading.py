"""Loading an OpenSpiel game by name: checking its parameters, and refusing it with the reason."""

import contextlib
import functools
import json
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from sparring.core.errors import InputError, unknown_name
from sparring.envs.openspiel.game import PREFIX, SpielGame, import_pyspiel
from sparring.envs.utility import MAX_SEATS
from sparring.envs.wrappers.codec import MAX_ACTIONS, MAX_OBSERVATION_SIZE

STDERR = 2
TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number"}


def load_spiel_game(short_name: str, options: Mapping[str, Any]) -> SpielGame:
    """Load the game and play trial games in it. `options` are its parameters, and `per_seat`."""
    return _load_and_check(short_name, json.dumps(options, sort_keys=True, default=str))


@functools.lru_cache(maxsize=32)
def _load_and_check(short_name: str, options: str) -> SpielGame:
    pyspiel = import_pyspiel()
    from sparring.envs.openspiel import rules, trials

    if short_name.startswith("python_"):
        rules.register_python_games()
    if short_name not in (types := rules.game_types()):
        raise unknown_name("OpenSpiel game", short_name, types)
    given = json.loads(options)
    if not isinstance(per_seat := given.pop("per_seat", False), bool):
        raise InputError(f"per_seat must be true or false, not {per_seat!r}.")
    parameters = _parameters(short_name, given, types[short_name].parameter_specification)
    try:
        with _quiet_stderr():  # where OpenSpiel prints every error that it raises
            spiel = rules.load(short_name, parameters)
            facts = _declared_facts(spiel)
            facts |= trials.run_trials(spiel, facts["is_hidden"])
            game = SpielGame(
                short_name=short_name, parameters=parameters, per_seat=per_seat, **facts
            )
            trials.check_observations(game)
    except (pyspiel.SpielError, RuntimeError, ValueError, IndexError) as error:
        lines = str(error).strip().splitlines() or [type(error).__name__]
        reason = lines[0].rstrip(".")[:200]
        if not isinstance(error, InputError):
            reason = f"OpenSpiel says: {reason}"
        raise InputError(f"Cannot play {PREFIX}{short_name}: {reason}.") from None
    return game


def _parameters(
    short_name: str, given: Mapping[str, Any], defaults: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the parameters that differ from their defaults, each in its default's type."""
    parameters = {}
    for key, value in given.items():
        if key not in defaults:
            raise unknown_name(f"{short_name} parameter", key, [*defaults, "per_seat"])
        kind = type(defaults[key])
        if kind not in TYPE_NAMES:
            value = value if isinstance(value, str) else json.dumps(value)
        elif type(value) not in {kind, int if kind is float else kind} or abs(value) >= 2**31:
            raise InputError(f"{short_name}'s {key} must be {TYPE_NAMES[kind]}, not {value!r}.")
        if value != defaults[key]:
            parameters[key] = float(value) if kind is float else value
    return parameters


def _declared_facts(spiel: Any) -> dict[str, Any]:
    """Return the fields of a `SpielGame` that the game states, or raise why it cannot be played."""
    kind, players, actions = spiel.get_type(), spiel.num_players(), spiel.num_distinct_actions()
    if kind.dynamics.name == "MEAN_FIELD":
        raise InputError("it is a mean-field game, which has a population in place of players")
    if kind.chance_mode.name == "SAMPLED_STOCHASTIC":
        raise InputError("it makes its own random draws, so no deal could be played again")
    if not 1 <= players <= MAX_SEATS:
        raise InputError(f"it has {players} players, and may have up to {MAX_SEATS}")
    if actions > MAX_ACTIONS:
        raise InputError(f"it has more than {MAX_ACTIONS:,} actions")
    is_hidden = kind.information.name == "IMPERFECT_INFORMATION"
    has_state, has_observation = (
        kind.provides_information_state_tensor,
        kind.provides_observation_tensor,
    )
    if not (has_state or has_observation):
        raise InputError("it has no tensor for a network to observe")
    is_perfect = kind.information.name == "PERFECT_INFORMATION"
    observes_state = has_state and not (is_perfect and has_observation)
    shape = (
        spiel.information_state_tensor_shape()
        if observes_state
        else spiel.observation_tensor_shape()
    )
    if not 1 <= np.prod(shape) <= MAX_OBSERVATION_SIZE:
        raise InputError(f"an observation must have from 1 to {MAX_OBSERVATION_SIZE:,} numbers")
    has_recall = not kind.short_name.endswith("_ir")  # OpenSpiel's mark of imperfect recall
    return {
        "players": players,
        "actions": actions,
        "at_once": kind.dynamics.name == "SIMULTANEOUS",
        "has_chance": kind.chance_mode.name != "DETERMINISTIC",
        "is_hidden": is_hidden,
        "observes_information_state": observes_state,
        "tensor_shape": shape,
        "has_information_states": kind.provides_information_state_string and has_recall,
    }


@contextlib.contextmanager
def _quiet_stderr() -> Iterator[None]:
    sys.stderr.flush()
    original, null = os.dup(STDERR), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(null, STDERR)
        yield
    finally:
        os.dup2(original, STDERR)
        os.close(original)
        os.close(null)
