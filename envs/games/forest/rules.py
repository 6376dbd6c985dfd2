"""Forest's compiled rules. Each side has a 16-bit bitboard, with cell `4 * row + column`."""

import numpy as np

from sparring.core.arrays import Bytes, Floats, Ints
from sparring.core.bits import clear_lowest_bit, lowest_bit
from sparring.core.jit import compiled
from sparring.envs.compiled.rules import Rules
from sparring.envs.state import BOTH, HEADER, MOVERS, settle, sole_mover

SIDE = 4
CELLS = SIDE * SIDE
FULL = 2**CELLS - 1

MARKS = HEADER  # two fields: the cells of seat 0 (X), then those of seat 1 (O)
STATE_SIZE = MARKS + 2

ENDINGS = ("illegal move", "four in a line", "full board")
FOUR_IN_A_LINE, FULL_BOARD = 1, 2


def _line(row: int, column: int, down: int, right: int) -> int:
    """Return the bitboard of the wrapping line through a cell, in the direction (down, right)."""
    cells = ((row + i * down) % SIDE * SIDE + (column + i * right) % SIDE for i in range(SIDE))
    return sum(1 << cell for cell in cells)


# The row, column and two wrapping diagonals through each cell: (cells, 4).
LINES_THROUGH = np.array(
    [
        [_line(*divmod(cell, SIDE), *direction) for direction in ((0, 1), (1, 0), (1, 1), (1, -1))]
        for cell in range(CELLS)
    ]
)


@compiled
def completes_line(marks: int, cell: int) -> bool:
    """Return whether the bitboard `marks` holds a whole line through `cell`."""
    complete = False
    for line in LINES_THROUGH[cell]:
        complete |= marks & line == line
    return complete


@compiled
def legal(state: Ints, seat: int, out: Ints) -> int:
    empty = FULL & ~(state[MARKS] | state[MARKS + 1])
    count = 0
    while empty:
        out[count] = lowest_bit(empty)
        empty = clear_lowest_bit(empty)
        count += 1
    return count


@compiled
def apply(state: Ints, actions: Ints, rewards: Floats) -> None:
    seat = sole_mover(state)
    state[MARKS + seat] |= 1 << actions[seat]
    if completes_line(state[MARKS + seat], actions[seat]):
        settle(state, rewards, FOUR_IN_A_LINE, 1 - 2 * seat)
    elif state[MARKS] | state[MARKS + 1] == FULL:
        settle(state, rewards, FULL_BOARD, 0)
    else:
        state[MOVERS] ^= BOTH


@compiled
def observe(state: Ints, seat: int, out: Bytes) -> None:
    """Write a (4, 4, 2) observation: the seat's marks, then the opponent's."""
    for cell in range(CELLS):
        out[2 * cell] = state[MARKS + seat] >> cell & 1
        out[2 * cell + 1] = state[MARKS + 1 - seat] >> cell & 1


RULES = Rules(legal, apply, observe)
