"""The chances of actions, and seeded draws of one action per row."""

import math

import numpy as np

from sparring.envs.arrays import Array, Floats, Ints
from sparring.envs.compiled import allocating, merged
from sparring.envs.seeds import fraction

UNDERFLOW = -1_000  # below this, as for a masked action, `exp` takes a slow way to 0


def epsilon_greedy(places: Ints, legal: Array, epsilon: float, seeds: Ints) -> Ints:
    """Each place in its list of actions, or with a chance of `epsilon`, any place in that list."""
    allowed = legal >= 0
    chances = epsilon * allowed / allowed.sum(axis=1, keepdims=True)
    chances[np.arange(len(legal)), places] += 1 - epsilon
    return draw(chances, seeds)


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


@merged
def softmax(logits: Floats, out: Floats) -> float:
    """Returns what to take from a logit to get the log of its chance."""
    top, total = np.float32(-np.inf), np.float32(0)
    for logit in logits:
        top = max(top, logit)
    for place in range(len(logits)):
        gap = logits[place] - top
        out[place] = 0 if gap < UNDERFLOW else math.exp(gap)
        total += out[place]
    for place in range(len(logits)):
        out[place] /= total
    return float(top) + math.log(np.float64(total))
