"""Expectimax search: the maximum at the player's turns, and the expectation at chance nodes.

All positions go down one level together, so the values of each level come from one call. Only the
moves with the best one-step values are expanded.
"""

from collections.abc import Callable

import numpy as np

from sparring.core.arrays import Bytes, Floats, Ints, chunk_slices
from sparring.core.jit import allocating
from sparring.envs.afterstates import Halves
from sparring.envs.game import Game
from sparring.envs.state import MOVERS, copy_state
from sparring.players.afterstates.moves import Moves, argmax_between, best_moves, moves_from

WIDTH_AT_ROOT, WIDTH = 3, 2  # the number of moves that are expanded
MAX_BATCH_MOVES = 8_192  # which bounds the memory, and keeps the work in the processor's cache

Values = Callable[[Bytes], Floats]
"""A function from afterstates' features, (m, features), to their discounted returns, (m,)."""


class Expectimax:
    """A batched, depth-limited expectimax search over a value function of afterstates."""

    def __init__(self, game: Game, values: Values, discount: float) -> None:
        assert game.afterstates
        self._afterstates, self._most_legal = game.afterstates, game.most_legal
        self.values, self._discount = values, discount

    def choose(self, states: Ints, depth: int) -> Ints:
        """Return the best action in each state: (n,)."""
        actions = np.empty(len(states), np.int64)
        for part in chunk_slices(len(states), MAX_BATCH_MOVES // self._most_legal):
            moves, q_values = self.q_values(states[part], depth)
            actions[part] = moves.actions[best_moves(moves.starts, q_values)]
        return actions

    def q_values(
        self, states: Ints, depth: int, width: int = WIDTH_AT_ROOT
    ) -> tuple[Moves, Floats]:
        """Return every move and its expected score to come, or -inf if it was not expanded.

        `depth` counts the player's own moves, so 1 looks no further than the afterstates.
        """
        halves, levels, *_ = self._afterstates
        moves = moves_from(halves, states, self._most_legal, len(levels))
        q_values = moves.points + self.values(moves.features)
        return moves, q_values if depth == 1 else self.deepen(states, moves, q_values, depth, width)

    def deepen(
        self, states: Ints, moves: Moves, q_values: Floats, depth: int, width: int
    ) -> Floats:
        """Return `q_values` at this depth, given those at depth 1."""
        halves, _, most_outcomes, _ = self._afterstates
        expanded, next_states, parents, probs = _expand(
            halves, states, moves, q_values, width, most_outcomes
        )
        for part in chunk_slices(len(next_states), MAX_BATCH_MOVES // self._most_legal):
            next_moves, next_q_values = self.q_values(next_states[part], depth - 1, WIDTH)
            probs[part] *= np.maximum.reduceat(next_q_values, next_moves.starts[:-1])
        expected = self._discount * np.bincount(parents, probs, len(q_values))
        return np.where(expanded, moves.points + expected, -np.inf)


@allocating
def _expand(
    halves: Halves, states: Ints, moves: Moves, q_values: Floats, width: int, most_outcomes: int
) -> tuple[Bytes, Ints, Ints, Floats]:
    """Expand the best `width` moves of each state into their chance outcomes.

    Return a mask of the expanded moves and, for each outcome that does not end the game, its state,
    the index of the move that led to it, and its probability.
    """
    capacity, count = len(states) * width * most_outcomes, 0
    next_states = np.empty((capacity, states.shape[1]), np.int64)
    parents, probs = np.empty(capacity, np.int64), np.empty(capacity)
    expanded, remaining = np.zeros(len(q_values), np.uint8), q_values.copy()
    for row in range(len(states)):
        start, stop = moves.starts[row], moves.starts[row + 1]
        for _ in range(min(width, stop - start)):
            move = argmax_between(remaining, start, stop)
            expanded[move], remaining[move] = True, -np.inf
            for outcome in range(most_outcomes):
                copy_state(states[row], next_states[count])
                parents[count] = move
                probs[count] = halves.reveal(next_states[count], moves.actions[move], outcome)
                if not probs[count]:
                    break
                count += next_states[count, MOVERS] != 0
    return expanded, next_states[:count], parents[:count], probs[:count]
