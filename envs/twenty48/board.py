"""Sliding a 2048 board: one int64, with four bits for the exponent at each `4 * row + column`."""

import numpy as np

from sparring.envs.arrays import Array
from sparring.envs.compiled import compiled

SIDE = 4
CELLS = SIDE * SIDE
LARGEST = 15  # 32768, which does not merge
UP, DOWN, LEFT, RIGHT = range(4)

# The fields of an entry in `_ROWS`, after the 16 bits of the row slid left.
_MADE_AT, _MOVES_AT = 16, 24


def _row_table() -> Array:
    """For each row: the row slid left, the exponents that this made, and which ways it can go."""
    rows = np.arange(2**16)
    places = 4 * np.arange(SIDE)

    def packed(cells: Array) -> Array:
        return np.take_along_axis(cells, np.argsort(cells == 0, kind="stable"), axis=1)

    cells = rows[:, None] >> places & 15
    mirrored = cells[:, ::-1] @ (1 << places)
    cells, made = packed(cells), np.zeros_like(rows)
    for left, right in zip(cells.T, cells.T[1:], strict=False):  # nearest the wall first
        merges = (left == right) & (left > 0) & (left < LARGEST)
        left[merges] += 1
        right[merges] = 0
        made[merges] = made[merges] << 4 | left[merges]
    slid = packed(cells) @ (1 << places)
    moves = (slid != rows) | (slid != rows)[mirrored] << 1
    table: Array = (slid | made << _MADE_AT | moves << _MOVES_AT).astype(np.int32)
    return table


_ROWS = _row_table()


@compiled
def tile_at(board: int, cell: int) -> int:
    return board >> 4 * cell & 15


@compiled
def largest(board: int) -> int:
    best = 0
    for cell in range(CELLS):
        best = max(best, tile_at(board, cell))
    return best


@compiled
def empty_cells(board: int) -> int:
    """The lowest of the four bits of each empty cell."""
    board |= board >> 1
    return ~(board | board >> 2) & 0x1111111111111111


@compiled
def valid_moves(board: int) -> int:
    """A bit for each of UP, DOWN, LEFT and RIGHT that would change the board."""
    turned, vertical, horizontal = _transposed(board), 0, 0
    for shift in range(0, 64, 16):
        vertical |= _ROWS[turned >> shift & 0xFFFF]
        horizontal |= _ROWS[board >> shift & 0xFFFF]
    return vertical >> _MOVES_AT | horizontal >> _MOVES_AT << 2


@compiled
def slide(board: int, move: int) -> tuple[int, int]:
    """The board after a move, and the exponents of the tiles that it made, four bits each."""
    # Every move is a slide to the left on a turned board. Turning both ways and then choosing
    # spares branches that could not be predicted.
    vertical, backwards = move < LEFT, move & 1
    board = _choose(vertical, _transposed(board), board)
    board = _choose(backwards, _mirrored(board), board)
    slid = made = 0
    for row in range(SIDE):
        entry = int(_ROWS[board >> 16 * row & 0xFFFF])
        slid |= (entry & 0xFFFF) << 16 * row
        made |= (entry >> _MADE_AT & 0xFF) << 8 * row
    slid = _choose(backwards, _mirrored(slid), slid)
    return _choose(vertical, _transposed(slid), slid), made


@compiled
def _choose(condition: int, yes: int, no: int) -> int:
    return no ^ (yes ^ no) & -int(condition)


@compiled
def _swapped(board: int, cells: int, distance: int) -> int:
    """Exchange the bits in `cells` with those `distance` places higher."""
    differences = (board ^ board >> distance) & cells
    return board ^ differences ^ differences << distance


@compiled
def _transposed(board: int) -> int:
    """Within each 2x2 block, and then the blocks."""
    return _swapped(_swapped(board, 0x0000F0F00000F0F0, 12), 0x00000000FF00FF00, 24)


@compiled
def _mirrored(board: int) -> int:
    """Neighbouring cells, and then the halves of each row."""
    return _swapped(_swapped(board, 0x0F0F0F0F0F0F0F0F, 4), 0x00FF00FF00FF00FF, 8)
