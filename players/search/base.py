"""The types that the searches share (evaluator, config and output), and their game step."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from sparring.core.arrays import Array, Floats, Ints
from sparring.core.jit import inline
from sparring.envs.compiled.rules import Rules, play
from sparring.envs.state import MOVERS, SCORE, TRUNCATED

MAX_SIMULATIONS = 100_000

Evaluate = Callable[[Array, Array], tuple[Floats, Floats]]
"""A function from observations, (n, ...), and legal actions padded with -1, (n, k), to the prior
logits of those actions, (n, k), and the value for the seat to move, (n,). Both are float32."""


class SearchConfig(NamedTuple):
    """The settings of a search."""

    num_simulations: int
    """Simulations per move, or with simultaneous moves, iterations of regret matching."""
    discount: float = 1.0
    """The discount factor per step."""
    max_num_considered_actions: int = 0
    """The most root actions that Sequential Halving starts with. With 0, the root uses PUCT."""
    gumbel_noise: bool = False
    """Whether to sample those actions with Gumbel noise, as in training, or take the likeliest."""
    c_scale: float = 1.0
    """The weight of Q-values against logits in the improved policy (Danihelka et al., 2022)."""
    smoothing: float = 0.0
    """With simultaneous moves, the gap in value at which one of two actions gets probability 1."""
    rollouts: bool = False
    """Whether moves are selected by UCB1 and leaves valued by random play, with no network."""


class SearchOutput(NamedTuple):
    """The result of searching `n` turns. Actions are indices into the rows of `Turns.legal`."""

    action_indices: Ints  # (n,): the action to play
    action_weights: Floats  # (n, k): the network's policy, as the search has improved it
    values: Floats  # (n,): the seat's expected return under that policy
    simulations: Ints  # (n,): the number run, which is lower if the root was solved early

    @classmethod
    def zeros(cls, count: int, width: int) -> Self:
        """Return an output of zeros, for `count` turns with up to `width` legal actions."""
        action_indices, simulations = np.zeros((2, count), np.int64)
        return cls(
            action_indices,
            np.zeros((count, width), np.float32),
            np.zeros(count, np.float32),
            simulations,
        )

    def part(self, rows: slice) -> Self:
        """Return a view of these rows. Writing to it writes to this output."""
        return type(self)(
            self.action_indices[rows],
            self.action_weights[rows],
            self.values[rows],
            self.simulations[rows],
        )


@inline
def search_step(
    rules: Rules, state: Ints, actions: Ints, rewards: Floats, in_score: bool, ignores_limit: bool
) -> None:
    """Step `state` in place as a search sees the game, and write each seat's reward.

    With `in_score`, the only reward is the final SCORE, of which two seats count only the sign. A
    guided search ignores a limit on the game's length, as the network cannot see it coming.
    """
    for seat in range(len(rewards)):
        rewards[seat] = 0.0
    play(rules, state, actions, rewards)
    if ignores_limit and state[TRUNCATED]:
        state[MOVERS], state[TRUNCATED] = state[TRUNCATED], 0
    if in_score:
        rewards[0] = score = 0 if state[MOVERS] else state[SCORE]
        if len(rewards) == 2:
            rewards[0], rewards[1] = np.sign(score), -np.sign(score)
