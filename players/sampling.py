"""Softmax, epsilon-greedy, and seeded sampling of one action per row."""

import math

import numpy as np

from sparring.core.arrays import Array, Floats, Ints
from sparring.core.jit import allocating, inline
from sparring.core.seeds import random_float

UNDERFLOW = -1_000  # below this, as for a masked action, `exp` takes a slow path to 0


def epsilon_greedy(greedy_indices: Ints, legal: Array, epsilon: float, seeds: Ints) -> Ints:
    """Return each row's greedy index, or with probability `epsilon` a uniformly random one.

    The indices are into the rows of `legal`, (n, k), which are padded with -1.
    """
    allowed = legal >= 0
    probs = epsilon * allowed / allowed.sum(axis=1, keepdims=True)
    probs[np.arange(len(legal)), greedy_indices] += 1 - epsilon
    return draw(probs, seeds)


@allocating
def draw(weights: Floats, seeds: Ints) -> Ints:
    """Sample an index from each row of `weights`, (n, actions). A weight of 0 is never drawn."""
    actions = np.zeros(len(weights), np.int64)
    for row in range(len(weights)):
        remainder = random_float(seeds[row]) * weights[row].sum()
        for action in range(weights.shape[1]):
            if weights[row, action] > 0:
                actions[row] = action  # if rounding leaves a remainder, the last one takes it
                remainder -= weights[row, action]
                if remainder < 0:
                    break
    return actions


@inline
def softmax(logits: Floats, out: Floats) -> float:
    """Write the softmax of `logits` to `out`, and return their log-sum-exp."""
    max_logit, total = np.float32(-np.inf), np.float32(0)
    for logit in logits:
        max_logit = max(max_logit, logit)
    for index in range(len(logits)):
        shifted = logits[index] - max_logit
        out[index] = 0 if shifted < UNDERFLOW else math.exp(shifted)
        total += out[index]
    for index in range(len(logits)):
        out[index] /= total
    return float(max_logit) + math.log(np.float64(total))
