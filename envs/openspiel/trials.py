"""Random games of an OpenSpiel game, which show what its `GameType` does not say."""

import contextlib
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyspiel

from sparring.core.errors import InputError
from sparring.envs.openspiel.game import MAX_HISTORIES, SpielGame
from sparring.envs.openspiel.rules import SpielRules, State, apply, play_on, resolve_chance
from sparring.envs.utility import Utility, utility_of
from sparring.envs.wrappers.game import MIN_LENGTH_FOR_OPENING, OPENING_STEPS

MAX_GAMES, MAX_STEPS = 200, 5_000  # no game begins after so many steps in all
MIN_TEAM_GAMES = 20  # with equal returns other than 0, before a general-sum game counts as a team's
CHECKED_GAMES, CHECKED_STEPS, PLAYED_ON_EVERY = 4, 100, 16
ESTIMATES, ESTIMATE_MARGIN = 50, 10


def run_trials(spiel: Any, is_hidden: bool) -> dict[str, Any]:
    """Return the fields of a `SpielGame` that only play can show."""
    returns, lengths = [], list[int]()
    declared = spiel.get_type().utility.name
    is_open = declared == "GENERAL_SUM" or (declared == "ZERO_SUM" and spiel.max_utility() == 1)
    while len(lengths) < (MAX_GAMES if is_open else 1) and sum(lengths) < MAX_STEPS:
        *states, last = _random_game(spiel, len(lengths))
        returns.append(last.returns())
        lengths.append(len(states))
    kind, utility = spiel.get_type(), _utility(spiel, np.array(returns))
    is_board_game = (kind.chance_mode.name, kind.dynamics.name) == ("DETERMINISTIC", "SEQUENTIAL")
    needs_opening = is_board_game and not is_hidden and min(lengths) >= MIN_LENGTH_FOR_OPENING
    return {
        "returns_kind": utility,
        "opening": OPENING_STEPS * (needs_opening and utility == Utility.WIN_LOSS),
        "can_resample": is_hidden and _can_resample(spiel),
        "histories": _count_histories(turn_based(spiel)),
    }


def check_observations(game: SpielGame) -> None:
    """Raise if the tensors of some random positions are not finite, or not OpenSpiel's own."""
    rules = SpielRules(game.model_copy(update={"per_seat": False}))
    tensor = "information_state_tensor" if game.observes_information_state else "observation_tensor"
    for state in _random_positions(rules.spiel):
        seat = max(state.current_player(), 0)
        (observed,) = rules.observe([state], np.array([seat]))
        if not np.isfinite(observed).all():
            raise InputError("an observation is not finite")
        if not np.array_equal(observed, np.float32(getattr(state, tensor)(seat))):
            raise InputError(f"its observer disagrees with its {tensor}")


def turn_based(spiel: Any) -> Any:
    """Return the game with any simultaneous moves made one after another, unseen."""
    is_simultaneous = spiel.get_type().dynamics.name == "SIMULTANEOUS"
    return pyspiel.convert_to_turn_based(spiel) if is_simultaneous else spiel


def histories(spiel: Any) -> Iterator[State]:
    """Yield every state of a game of turns, depth first."""
    pending = [spiel.new_initial_state()]
    while pending:
        yield (state := pending.pop())
        pending += map(state.child, state.legal_actions())


def _random_game(spiel: Any, seed: int) -> Iterator[State]:
    """Yield one state at each decision and at the end. It changes as the game goes on."""
    state, rng = spiel.new_initial_state(), random.Random(seed)
    draws = resolve_chance(state, seed)
    yield state
    while not state.is_terminal():
        lists = [state.legal_actions(seat) for seat in range(spiel.num_players())]
        if not any(lists):
            raise InputError("it leaves no action to a player that must move")
        apply(state, [rng.choice(legal or [0]) for legal in lists])
        draws = resolve_chance(state, seed, draws)
        yield state


def _random_positions(spiel: Any) -> Iterator[State]:
    for seed in range(CHECKED_GAMES):
        steps = zip(range(CHECKED_STEPS), _random_game(spiel, seed), strict=False)
        yield from (state for _, state in steps if not state.is_terminal())


def _utility(spiel: Any, returns: np.ndarray) -> Utility:
    """Return the declared utility, or a narrower one that the game's bounds or returns show."""
    declared, found = spiel.get_type().utility.name, utility_of(returns)
    if declared == "ZERO_SUM":
        is_result = found == Utility.WIN_LOSS and spiel.max_utility() == 1
        return Utility.WIN_LOSS if is_result else Utility.ZERO_SUM
    is_team = found == Utility.IDENTICAL and returns.any(axis=1).sum() >= MIN_TEAM_GAMES
    return Utility.IDENTICAL if declared == "IDENTICAL" or is_team else Utility.GENERAL_SUM


def _can_resample(spiel: Any) -> bool:
    """Return whether redrawing the hidden part works, and leaves the seat's own view as it was."""
    kind, sampler = spiel.get_type(), random.Random(0).random
    view = (
        "information_state_tensor"
        if kind.provides_information_state_tensor
        else "observation_tensor"
    )
    with contextlib.suppress(pyspiel.SpielError, RuntimeError):
        for number, state in enumerate(_random_positions(spiel)):
            seat = max(state.current_player(), 0)
            pair = state, state.resample_from_infostate(seat, sampler)
            ours, redrawn = ((getattr(s, view)(seat), s.legal_actions(seat)) for s in pair)
            if ours != redrawn:
                return False
            if number < PLAYED_ON_EVERY or number % PLAYED_ON_EVERY == 0:
                play_on(pair[1], number)
        return True
    return False


def _count_histories(spiel: Any) -> int | None:
    """Return the size of the game's tree, or None if that is over MAX_HISTORIES.

    Knuth's estimate (1975), the product of the branching on random paths, rules most games out.
    """
    rng, total = random.Random(0), 0
    for _ in range(ESTIMATES):
        state, width = spiel.new_initial_state(), 1
        while legal := state.legal_actions():
            state.apply_action(rng.choice(legal))
            width *= len(legal)
            if (total := total + width) > ESTIMATES * ESTIMATE_MARGIN * MAX_HISTORIES:
                return None
    count = sum(1 for _ in zip(range(MAX_HISTORIES + 1), histories(spiel), strict=False))
    return count if count <= MAX_HISTORIES else None
