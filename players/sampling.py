"""Seeded draws of one action per row."""

import numpy as np

from sparring.envs.arrays import Floats, Ints
from sparring.envs.compiled import allocating
from sparring.envs.seeds import fraction


@allocating
def draw(weights: Floats, seeds: Ints) -> Ints:
    """An index for each row of `weights`, (n, actions), in proportion. Never one of weight 0."""
    actions = np.zeros(len(weights), np.int64)
    for row in range(len(weights)):
        left = fraction(seeds[row]) * weights[row].sum()
        for action in range(weights.shape[1]):
            if weights[row, action] > 0:
                actions[row] = action  # if rounding leaves a remainder, the last one takes it
                left -= weights[row, action]
                if left < 0:
                    break
    return actions
