"""Stepping and observing lists of `pyspiel` states, with as little Python for each as can be."""

import functools
import importlib
import itertools
import json
import random
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyspiel
from open_spiel.python.observation import INFO_STATE_OBS_TYPE, make_observation

from sparring.core.arrays import Array, Ints
from sparring.core.seeds import mix, random_float
from sparring.envs.cloneable import Positions
from sparring.envs.openspiel.game import SpielGame

State = Any  # a `pyspiel.State`
CHANCE, SIMULTANEOUS, TERMINAL = -1, -2, -4  # what `current_player` gives in place of a seat


def register_python_games() -> None:
    """Add the games that OpenSpiel has written in Python to those in C++."""
    importlib.import_module("open_spiel.python.games")


def load(short_name: str, parameters: Mapping[str, Any]) -> Any:
    """Return the `pyspiel.Game`. A parameter that is itself a game is given as its string."""
    if short_name.startswith("python_"):
        register_python_games()
    defaults = game_types()[short_name].parameter_specification
    nested = (key for key in parameters if isinstance(defaults[key], dict))
    games = {key: pyspiel.game_parameters_from_string(parameters[key]) for key in nested}
    return pyspiel.load_game(short_name, {**parameters, **games})


def game_types() -> dict[str, Any]:
    """Return each registered `pyspiel.GameType` by its name."""
    return {game_type.short_name: game_type for game_type in pyspiel.registered_games()}


@functools.lru_cache(maxsize=32)
def _load_once(short_name: str, parameters: str) -> Any:
    return load(short_name, json.loads(parameters))


def loaded(game: SpielGame) -> Any:
    """Return this process's `pyspiel.Game` for the game."""
    return _load_once(game.short_name, json.dumps(game.parameters))


def apply(state: State, joint_action: Sequence[int]) -> None:
    """Play the actions of the seats that must act."""
    if (seat := state.current_player()) != SIMULTANEOUS:
        state.apply_action(joint_action[seat])
        return
    seats = enumerate(joint_action)
    state.apply_actions([a if state.legal_actions(s) else pyspiel.INVALID_ACTION for s, a in seats])


def resolve_chance(state: State, seed: int, draws: int = 0) -> int:
    """Play chance's moves until a seat must act, and return the count of draws so far.

    A draw depends only on the seed and that count, so rotated seats get the same deal.
    """
    while state.current_player() == CHANCE:
        remainder, draws = random_float(mix(seed, draws)), draws + 1
        for outcome, probability in state.chance_outcomes():  # noqa: B007
            if (remainder := remainder - probability) < 0:
                break
        state.apply_action(outcome)
    return draws


def legal_or_raise(state: State) -> list[int]:
    """Return the actions of an unfinished state. A badly redrawn one may have none."""
    if not (legal := state.legal_actions()):
        raise pyspiel.SpielError("A player that must move has no action.")
    return legal  # type: ignore[no-any-return]


def play_on(state: State, seed: int) -> list[float]:
    """Play to the end at random, and return the returns."""
    rng, draws = random.Random(seed), 0
    while (player := state.current_player()) != TERMINAL:
        if player == CHANCE:
            draws = resolve_chance(state, seed, draws)
        elif player == SIMULTANEOUS:
            lists = (state.legal_actions(seat) for seat in range(state.num_players()))
            apply(state, [rng.choice(legal or [0]) for legal in lists])
        else:
            state.apply_action(rng.choice(legal_or_raise(state)))
    return list(state.returns())


class SpielRules:
    """Reads the states of one game."""

    def __init__(self, game: SpielGame) -> None:
        self.game, self.spiel = game, loaded(game)
        kind = INFO_STATE_OBS_TYPE if game.observes_information_state else None
        self._observation = make_observation(self.spiel, kind)
        rewards = self.spiel.get_type().reward_model
        self._pays_early = rewards != pyspiel.GameType.RewardModel.TERMINAL

    def describe(self, states: Sequence[State]) -> Positions:
        """Return who must act in each state, with which actions, and the returns so far."""
        count, seats = len(states), self.game.players
        players = np.fromiter(map(pyspiel.State.current_player, states), np.int64, count)
        if self.game.at_once:
            lists = [_legal_actions(state, seat) for state in states for seat in range(seats)]
            counts = np.fromiter(map(len, lists), np.int64, len(lists)).reshape(count, seats)
        else:
            lists = list(map(pyspiel.State.legal_actions, states))
            counts = np.zeros((count, seats), np.int64)
            counts[np.arange(count), players.clip(0)] = np.fromiter(map(len, lists), np.int64)
        legal = np.fromiter(itertools.chain.from_iterable(lists), np.int64, counts.sum())
        movers, returns = (counts > 0) @ (1 << np.arange(seats)), np.zeros((count, seats))
        if len(paid := np.flatnonzero(self._pays_early | (movers == 0))):
            returns[paid] = [states[index].returns() for index in paid.tolist()]
        return Positions(movers, returns, counts, legal)

    def observe(self, states: Sequence[State], seats: Ints) -> Array:
        """Return each seat's tensor, after the seat's index if the seats have separate networks."""
        tensor, set_from, raw = self._observation.tensor, self._observation.set_from, bytearray()
        for state, seat in zip(states, seats.tolist(), strict=True):
            set_from(state, seat)
            raw += tensor.tobytes()
        tensors = np.frombuffer(raw, tensor.dtype).reshape(len(states), tensor.size)
        if self.game.per_seat:
            tensors = np.column_stack([seats, tensors])
        return tensors.astype(np.float32, copy=False)


def _legal_actions(state: State, seat: int) -> list[int]:
    return state.legal_actions(seat) if state.current_player() in (seat, SIMULTANEOUS) else []
