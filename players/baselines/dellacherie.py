"""Pierre Dellacherie's Tetris player: try every placement, and weigh six features of the result."""

import math

import numpy as np

from sparring.core.arrays import Ints
from sparring.core.jit import allocating, compiled
from sparring.envs.games.tetris.pieces import HEIGHTS
from sparring.envs.games.tetris.rules import COLUMNS, PIECE, ROWS, drop, grid_of, resting_top
from sparring.envs.state import copy_state
from sparring.players.player import Player, Turns

HOLE_WEIGHT = 4  # the other features weigh 1


class Dellacherie(Player):
    """The `dellacherie` player, which takes the placement with the best heuristic score."""

    def choose(self, turns: Turns) -> Ints:
        batch = turns.batch
        return _choose(batch.states, batch.legal[:, 0], batch.legal_counts[:, 0], turns.rows)


@allocating
def _choose(states: Ints, legal: Ints, counts: Ints, rows: Ints) -> Ints:
    chosen, after = np.zeros(len(rows), np.int64), np.empty(states.shape[1], np.int64)
    for index, row in enumerate(rows):
        best = -math.inf
        for action in legal[row, : counts[row]]:
            copy_state(states[row], after)
            rotation, x = divmod(action, after[COLUMNS])
            landing_height = resting_top(after, rotation, x) - HEIGHTS[after[PIECE], rotation] / 2
            lines, eroded = drop(after, rotation, x)
            score = lines * eroded - landing_height - board_penalty(after)
            if score > best:
                chosen[index], best = action, score
    return chosen


@compiled
def board_penalty(state: Ints) -> int:
    """Sum the row and column transitions, weighted holes and cumulative wells. Walls are solid."""
    rows, columns, grid = state[ROWS], state[COLUMNS], grid_of(state)
    transitions = holes = wells = 0
    for column in range(columns):
        above = covered = depth = 0
        for row in range(rows):
            cell = row * columns + column
            filled = int(grid[cell])
            left = grid[cell - 1] if column > 0 else 1
            right = grid[cell + 1] if column < columns - 1 else 1
            transitions += (filled != left) + (row > 0 and filled != above)
            transitions += (column == columns - 1 and not filled) + (row == rows - 1 and not filled)
            holes += covered and not filled
            depth = depth + 1 if left and right and not filled else 0
            wells += depth  # so a well of depth 3 counts 1 + 2 + 3
            above, covered = filled, covered | filled
    return transitions + HOLE_WEIGHT * holes + wells
