"""2048's bitboard: one int64, with a 4-bit tile exponent for each cell `4 * row + column`."""

import numpy as np

from sparring.core.arrays import Array
from sparring.core.jit import compiled, inline

SIDE = 4
CELLS = SIDE * SIDE
MAX_EXPONENT = 15  # 32768, which does not merge
UP, DOWN, LEFT, RIGHT = range(4)

ONES = 0x1111111111111111  # the lowest bit of each cell
_LEFT_OF_ANOTHER, _ABOVE_ANOTHER = 0x0111011101110111, 0x0000111111111111


def _row_table() -> Array:
    """Build the table of row slides: (left or right, 65536 rows).

    An entry has the new row in its low 16 bits, and the exponents of the merged tiles above them.
    """
    rows = np.arange(2**16)
    shifts = 4 * np.arange(SIDE)

    def packed(cells: Array) -> Array:
        return np.take_along_axis(cells, np.argsort(cells == 0, kind="stable"), axis=1)

    cells = rows[:, None] >> shifts & 15
    mirrored = cells[:, ::-1] @ (1 << shifts)
    cells, merged = packed(cells), np.zeros_like(rows)
    for left, right in zip(cells.T, cells.T[1:], strict=False):  # nearest the wall first
        merges = (left == right) & (left > 0) & (left < MAX_EXPONENT)
        left[merges] += 1
        right[merges] = 0
        merged[merges] = merged[merges] << 4 | left[merges]
    slid = packed(cells) @ (1 << shifts)
    return np.array([slid | merged << 16, (mirrored[slid] | merged << 16)[mirrored]], np.int32)


_ROW_TABLE = _row_table()


@compiled
def tile_at(board: int, cell: int) -> int:
    """Return the exponent of the tile in `cell`, or 0 if it is empty."""
    return board >> 4 * cell & 15


@compiled
def empty_cells(board: int) -> int:
    """Return a mask that has the lowest of the four bits of each empty cell."""
    board |= board >> 1
    return ~(board | board >> 2) & ONES


@compiled
def nth_cell(cells: int, n: int) -> int:
    """Return the `n`-th set bit of a mask from `empty_cells`, counting from the lowest as 0."""
    # Multiplying by ONES adds up, in each cell, those that come before it.
    before = np.uint64(cells << 4) * np.uint64(ONES)
    return cells & empty_cells(int(np.int64(before ^ np.uint64(n) * np.uint64(ONES))))


@compiled
def valid_moves(board: int) -> int:
    """Return a mask with a bit for each of UP, DOWN, LEFT and RIGHT that changes the board."""
    return _valid_along(board, 16, _ABOVE_ANOTHER) | _valid_along(board, 4, _LEFT_OF_ANOTHER) << 2


@compiled
def _valid_along(board: int, distance: int, pairs: int) -> int:
    """Return a bit for each direction of an axis in which a tile faces a gap or an equal tile."""
    empty = empty_cells(board)
    merges = empty_cells(board ^ board >> distance) & ~empty & ~empty_cells(~board)
    backwards = (merges | empty & ~empty >> distance) & pairs
    forwards = (merges | ~empty & empty >> distance) & pairs
    return (backwards != 0) | (forwards != 0) << 1


@inline
def slide(board: int, move: int) -> tuple[int, int]:
    """Return the board after a move, and the exponents of the merged tiles, four bits each."""
    # A vertical move is a sideways one on the transposed board. Making both boards and then
    # choosing avoids a branch that could not be predicted.
    vertical, backwards = move < LEFT, move & 1
    board = _select(vertical, _transposed(board), board)
    slid = merged = 0
    for row in range(SIDE):
        entry = int(_ROW_TABLE[backwards, board >> 16 * row & 0xFFFF])
        slid |= (entry & 0xFFFF) << 16 * row
        merged |= entry >> 16 << 8 * row
    return _select(vertical, _transposed(slid), slid), merged


@compiled
def _select(condition: int, yes: int, no: int) -> int:
    """Return `yes if condition else no`, without a branch."""
    return no ^ (yes ^ no) & -int(condition)


@compiled
def _delta_swap(board: int, cells: int, distance: int) -> int:
    """Exchange the bits in `cells` with those `distance` bits higher (a delta swap)."""
    differences = (board ^ board >> distance) & cells
    return board ^ differences ^ differences << distance


@compiled
def _transposed(board: int) -> int:
    """Transpose the board: first within each 2x2 block, and then the blocks."""
    return _delta_swap(_delta_swap(board, 0x0000F0F00000F0F0, 12), 0x00000000FF00FF00, 24)
