"""All the moves from many positions, each with what it scores and the afterstate that it leaves."""

from typing import NamedTuple

import numpy as np

from sparring.envs.afterstates import Halves
from sparring.envs.arrays import Bytes, Floats, Ints
from sparring.envs.compiled import allocating, merged


class Moves(NamedTuple):
    """`m` moves from `n` positions."""

    starts: Ints  # (n + 1,): where each position's moves begin
    actions: Ints  # (m,)
    points: Floats  # (m,)
    features: Bytes  # (m, features)


@allocating
def moves_from(halves: Halves, states: Ints, most_legal: int, feature_count: int) -> Moves:
    """Of states whose games go on."""
    most, count = len(states) * most_legal, 0
    starts, actions = np.zeros(len(states) + 1, np.int64), np.empty(most, np.int64)
    points, features = np.empty(most), np.empty((most, feature_count), np.uint8)
    for row in range(len(states)):
        count += halves.moves(states[row], actions[count:], points[count:], features[count:])
        starts[row + 1] = count
    return Moves(starts, actions[:count], points[:count], features[:count])


@merged
def best_of(merits: Floats, start: int, stop: int) -> int:
    """The first of the largest, among those places."""
    best = start
    for move in range(start + 1, stop):
        best = move if merits[move] > merits[best] else best
    return best


@allocating
def best_moves(starts: Ints, merits: Floats) -> Ints:
    """For each position, as places among all the moves."""
    best = np.empty(len(starts) - 1, np.int64)
    for row in range(len(best)):
        best[row] = best_of(merits, starts[row], starts[row + 1])
    return best
