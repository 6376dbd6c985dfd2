"""The legal moves of many positions, each with the points that it scores and its afterstate."""

from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Bytes, Floats, Ints
from sparring.core.jit import allocating, inline
from sparring.envs.afterstates import Halves


class Moves(NamedTuple):
    """The `m` legal moves of `n` positions, in flat arrays."""

    starts: Ints  # (n + 1,): where each position's moves begin
    actions: Ints  # (m,)
    points: Floats  # (m,)
    features: Bytes  # (m, features): the afterstates


@allocating
def moves_from(halves: Halves, states: Ints, most_legal: int, feature_count: int) -> Moves:
    """Return every legal move of these states, none of which may be terminal."""
    most, count = len(states) * most_legal, 0
    starts, actions = np.zeros(len(states) + 1, np.int64), np.empty(most, np.int64)
    points, features = np.empty(most), np.empty((most, feature_count), np.uint8)
    for row in range(len(states)):
        count += halves.moves(states[row], actions[count:], points[count:], features[count:])
        starts[row + 1] = count
    return Moves(starts, actions[:count], points[:count], features[:count])


@inline
def argmax_between(q_values: Floats, start: int, stop: int) -> int:
    """Return the index of the first maximum of `q_values[start:stop]`, counted from 0."""
    best = start
    for move in range(start + 1, stop):
        best = move if q_values[move] > q_values[best] else best
    return best


@allocating
def best_moves(starts: Ints, q_values: Floats) -> Ints:
    """Return each position's best move, as an index into the flat arrays of `Moves`."""
    best = np.empty(len(starts) - 1, np.int64)
    for row in range(len(best)):
        best[row] = argmax_between(q_values, starts[row], starts[row + 1])
    return best
