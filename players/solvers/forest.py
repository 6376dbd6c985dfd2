"""Forest's graded positions, which are fixed so that optimal-move rates compare across releases."""

import numpy as np

from sparring.core.arrays import Ints
from sparring.core.jit import allocating
from sparring.core.seeds import mix, random_int
from sparring.envs.games.forest.rules import CELLS, FULL, MARKS
from sparring.envs.games.forest.symmetry import SYMMETRIES, canonical, transform
from sparring.envs.state import sole_mover
from sparring.players.solvers.minimax import GRADING_SEED, MinimaxSolution


class ForestSolution(MinimaxSolution):
    def positions(self, indices: Ints) -> Ints:
        states = super().positions(indices)
        return states[np.argsort(_orient(states))]


@allocating
def _orient(states: Ints) -> Ints:
    """Turn each state by a symmetry that its canonical key seeds, and return those keys."""
    keys = np.empty(len(states), np.int64)
    for row, state in enumerate(states):
        mine, theirs = MARKS + sole_mover(state), MARKS + 1 - sole_mover(state)
        key = keys[row] = canonical(state[mine], state[theirs])
        symmetry = random_int(mix(GRADING_SEED, key), SYMMETRIES)
        state[mine] = transform(key >> CELLS, symmetry)
        state[theirs] = transform(key & FULL, symmetry)
    return keys
