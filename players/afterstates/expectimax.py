"""Expectimax: the best move at each of the player's turns, and the mean over what chance does.

All positions go down one level together, so the values of each level come from one call. Only the
moves that look best without looking further are followed.
"""

from collections.abc import Callable

import numpy as np

from sparring.envs.afterstates import Halves
from sparring.envs.arrays import Bytes, Floats, Ints, in_parts
from sparring.envs.compiled import allocating
from sparring.envs.game import Game
from sparring.envs.state import MOVERS, copy_state
from sparring.players.afterstates.moves import Moves, best_moves, best_of, moves_from

WIDTH_AT_ROOT, WIDTH = 3, 2  # the moves that are followed
MOVES_AT_ONCE = 8_192  # which bounds the memory, and keeps the work in the processor's cache

Values = Callable[[Bytes], Floats]
"""From the features of afterstates, (m, features): the discounted score still to come, (m,)."""


class Expectimax:
    def __init__(self, game: Game, values: Values, discount: float) -> None:
        assert game.afterstates
        self._afterstates, self._most_legal = game.afterstates, game.most_legal
        self.values, self._discount = values, discount

    def choose(self, states: Ints, depth: int) -> Ints:
        """The best action in each state."""
        actions = np.empty(len(states), np.int64)
        for part in in_parts(len(states), MOVES_AT_ONCE // self._most_legal):
            moves, merits = self.merits(states[part], depth)
            actions[part] = moves.actions[best_moves(moves.starts, merits)]
        return actions

    def merits(self, states: Ints, depth: int, width: int = WIDTH_AT_ROOT) -> tuple[Moves, Floats]:
        """Each move, and the score to expect from it on. One that was not followed has -inf.

        `depth` counts the player's own moves, so 1 looks no further than the afterstates.
        """
        halves, levels, most_outcomes, _ = self._afterstates
        moves = moves_from(halves, states, self._most_legal, len(levels))
        merits = moves.points + self.values(moves.features)
        if depth == 1:
            return moves, merits
        followed, futures, parents, chances = _follow(
            halves, states, moves, merits, width, most_outcomes
        )
        for part in in_parts(len(futures), MOVES_AT_ONCE // self._most_legal):
            replies, theirs = self.merits(futures[part], depth - 1, WIDTH)
            chances[part] *= np.maximum.reduceat(theirs, replies.starts[:-1])
        expected = self._discount * np.bincount(parents, chances, len(merits))
        return moves, np.where(followed, moves.points + expected, -np.inf)


@allocating
def _follow(
    halves: Halves, states: Ints, moves: Moves, merits: Floats, width: int, most_outcomes: int
) -> tuple[Bytes, Ints, Ints, Floats]:
    """Which moves are followed. Then for each outcome that the game survives: the state, the move
    that led to it, and its chance."""
    most, count = len(states) * width * most_outcomes, 0
    futures = np.empty((most, states.shape[1]), np.int64)
    parents, chances = np.empty(most, np.int64), np.empty(most)
    followed, left = np.zeros(len(merits), np.uint8), merits.copy()
    for row in range(len(states)):
        start, stop = moves.starts[row], moves.starts[row + 1]
        for _ in range(min(width, stop - start)):
            move = best_of(left, start, stop)
            followed[move], left[move] = True, -np.inf
            for outcome in range(most_outcomes):
                copy_state(states[row], futures[count])
                parents[count] = move
                chances[count] = halves.reveal(futures[count], moves.actions[move], outcome)
                if not chances[count]:
                    break
                count += futures[count, MOVERS] != 0
    return followed, futures[:count], parents[:count], chances[:count]
