"""What a search is given, and what it finds."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from sparring.envs.arrays import Array, Floats, Ints
from sparring.envs.compiled import merged
from sparring.envs.rules import Rules, play
from sparring.envs.state import MOVERS, SCORE, TRUNCATED

MAX_SIMULATIONS = 100_000

Judge = Callable[[Array, Array], tuple[Floats, Floats]]
"""From observations, (n, ...), and lists of legal actions padded with -1, (n, k): the logits of
those actions, (n, k), and what the seat can expect, (n,). Both are float32."""


class Effort(NamedTuple):
    simulations: int
    """For each move. Where both move at once, the rounds of regret matching."""
    discount: float = 1.0
    """From one step to the next."""
    candidates: int = 0
    """The moves among which Gumbel selection starts halving at the root. With 0, PUCT rules it."""
    noisy: bool = False
    """Whether they are drawn from the policy, as for training, or are its likeliest."""
    trust: float = 1.0
    """How far values outweigh logits in the improved policy: the paper's `c_scale`."""
    smoothing: float = 0.0
    """Where both move at once, the lead in value that makes one of two moves certain."""


class Verdict(NamedTuple):
    """For each of `n` turns. Moves are places in the lists of `Turns.legal`."""

    places: Ints  # (n,): the move to play
    policy: Floats  # (n, k): the network's policy, as the search has improved it
    values: Floats  # (n,): what the seat can expect under that policy
    simulations: Ints  # (n,): those made. A search ends early once its move is certain

    @classmethod
    def blank(cls, count: int, width: int) -> Self:
        places, made = np.zeros((2, count), np.int64)
        return cls(places, np.zeros((count, width), np.float32), np.zeros(count, np.float32), made)

    def part(self, rows: slice) -> Self:
        """A view, through which the whole is written."""
        return type(self)(
            self.places[rows], self.policy[rows], self.values[rows], self.simulations[rows]
        )


@merged
def look_past(rules: Rules, state: Ints, actions: Ints, rewards: Floats) -> float:
    """Take a step, and return what it earns seat 0.

    Of two seats only the result counts, since shaped rewards need not sum to 0. A limit on the
    length of a game is ignored, as the network cannot see it coming.
    """
    rewards[0] = 0.0
    play(rules, state, actions, rewards)
    if state[TRUNCATED]:
        state[MOVERS], state[TRUNCATED] = state[TRUNCATED], 0
    if len(actions) == 1:
        return float(rewards[0])
    return 0.0 if state[MOVERS] else float(state[SCORE])
