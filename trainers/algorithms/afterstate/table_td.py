"""TD(lambda) on n-tuple tables: play a segment of a game, then go back over it and learn.

Going backwards, each afterstate's target rests on a value that has only just been corrected. With
temporal coherence (Beal and Smith, 1999), each entry has a step size of its own: the sum of its
errors over the sum of their absolute values. That stays near 1 while they point one way, and falls
as they cancel out.
"""

from typing import NamedTuple, Self

import numpy as np

from sparring.core.arrays import Array, Bytes, Floats, Ints
from sparring.core.intrinsics import prefetch
from sparring.core.jit import compiled, inline
from sparring.envs.afterstates import Halves
from sparring.envs.compiled.rules import Rules, play
from sparring.envs.game import Game
from sparring.envs.state import MOVERS, SCORE, STEPS, TRUNCATED, copy_state
from sparring.players.afterstates.tuples import (
    Tables,
    allocate_entry_indices,
    compute_entry_indices,
    value_of,
)
from sparring.trainers.algorithms.afterstate.restarts import (
    RESTARTS,
    GameRecord,
    record_state,
    restart_or_reset,
)

SEGMENT = 64  # moves. What they touched is still in the processor's cache on the way back
MOVES, ERRORS, TOTALS = range(3)  # indices into the totals
SUM, ABSOLUTE_SUM = 0, 1  # of an entry's errors
TINY = np.float32(1e-6)


class TDConfig(NamedTuple):
    """The settings of the TD update."""

    errors: (
        Floats  # (entries, 2): SUM and ABSOLUTE_SUM. With no rows, there is no temporal coherence
    )
    step_size: float
    gamma: float
    td_lambda: float
    restarts: int


class Workspace(NamedTuple):
    """The game that a runner is playing, and the arrays for working on it."""

    state: Ints
    rewards: Floats
    record: GameRecord
    # The moves that it has now, a row for each.
    actions: Ints
    points: Floats
    features: Bytes
    entries: Array
    # The afterstates that wait to be learned from, and the points of the move that led to each.
    trajectory: Array
    trajectory_points: Floats
    trajectory_length: Ints  # (1,)

    @classmethod
    def of(cls, game: Game, state: Ints, tables: Tables) -> Self:
        assert game.afterstates
        most, features = game.most_legal, len(game.afterstates.levels)
        moves = np.zeros(most, np.int64), np.zeros(most), np.zeros((most, features), np.uint8)
        trajectory = (
            allocate_entry_indices(tables, SEGMENT),
            np.zeros(SEGMENT),
            np.zeros(1, np.int64),
        )
        entries = allocate_entry_indices(tables, most)
        return cls(state, np.zeros(1), GameRecord.of(state), *moves, entries, *trajectory)


@compiled
def play_and_learn(
    rules: Rules,
    halves: Halves,
    tables: Tables,
    config: TDConfig,
    workspace: Workspace,
    starts: Ints,
    quota: int,
    totals: Floats,
    outcomes: Ints,
) -> int:
    """Play and learn until `totals` has `quota` moves, or new games have used up the `starts`.

    Return the number of games that have ended, each with its score and length in `outcomes`. A
    game counts once, as it first ended, since what follows a restart is no fair sample of play.
    """
    state, record, used, games = workspace.state, workspace.record, 0, 0
    while totals[MOVES] < quota and used < len(starts):
        _play_greedy_move(rules, halves, tables, workspace)
        totals[MOVES] += 1
        if workspace.trajectory_length[0] < SEGMENT and state[MOVERS]:
            continue
        totals[ERRORS] += _backward_pass(tables, config, workspace)
        if state[MOVERS]:
            record_state(record, state)
            continue
        if not record.counts[RESTARTS]:
            outcomes[games, 0], outcomes[games, 1] = state[SCORE], state[STEPS]
            games += 1
        restart_or_reset(record, config.restarts, starts[used], state)
        used += 1
    return games


@inline
def _play_greedy_move(rules: Rules, halves: Halves, tables: Tables, workspace: Workspace) -> None:
    count = halves.moves(workspace.state, workspace.actions, workspace.points, workspace.features)
    for move in range(count):
        compute_entry_indices(tables, workspace.features[move], workspace.entries[move])
    best, best_q = 0, -np.inf
    for move in range(count):
        q_value = workspace.points[move] + value_of(tables, workspace.entries[move])
        best, best_q = move if q_value > best_q else best, max(q_value, best_q)
    step = workspace.trajectory_length[0]
    copy_state(workspace.entries[best], workspace.trajectory[step])
    workspace.trajectory_points[step], workspace.trajectory_length[0] = (
        workspace.points[best],
        step + 1,
    )
    play(rules, workspace.state, workspace.actions[best:], workspace.rewards)


@inline
def _backward_pass(tables: Tables, config: TDConfig, workspace: Workspace) -> float:
    """Correct the trajectory's afterstates, and return the sum of |error|.

    Unless the game has really ended, the last one is only bootstrapped from. If the game goes on,
    it starts the next segment.
    """
    last, goes_on = workspace.trajectory_length[0] - 1, workspace.state[MOVERS] != 0
    has_ended, total, target = not (goes_on or workspace.state[TRUNCATED]), 0.0, 0.0
    for step in range(last, -1, -1):
        if len(config.errors):
            for lookup in range(tables.lookups.size):
                prefetch(config.errors, workspace.trajectory[max(step - 2, 0), lookup])
        value = float(value_of(tables, workspace.trajectory[step]))
        if step < last or has_ended:
            total += abs(target - value)
            value += _update_entries(
                tables, config, workspace.trajectory[step], np.float32(target - value)
            )
            value += config.td_lambda * (target - value)
        target = config.gamma * (workspace.trajectory_points[step] + value)
    copy_state(workspace.trajectory[last], workspace.trajectory[0])
    workspace.trajectory_length[0] = goes_on
    return total


@inline
def _update_entries(tables: Tables, config: TDConfig, entries: Array, error: np.float32) -> float:
    """Share the error out among the entries. Return how far their sum has moved."""
    errors, count = config.errors, tables.lookups.size
    share, moved = np.float32(config.step_size * error / count), np.float32(0)
    for lookup in range(count):
        entry, change = entries[lookup], share
        if len(errors):
            so_far, size = errors[entry, SUM], errors[entry, ABSOLUTE_SUM]
            change *= (abs(so_far) + TINY) / (size + TINY)
            errors[entry, SUM], errors[entry, ABSOLUTE_SUM] = so_far + error, size + abs(error)
        tables.weights[entry] += change
        moved += change
    return float(moved)
