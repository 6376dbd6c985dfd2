"""Sliding a 2048 board: one int64, with four bits for the exponent at each `4 * row + column`."""

import numpy as np

from sparring.envs.arrays import Array
from sparring.envs.compiled import compiled, merged

SIDE = 4
CELLS = SIDE * SIDE
LARGEST = 15  # 32768, which does not merge
UP, DOWN, LEFT, RIGHT = range(4)

ONES = 0x1111111111111111  # the lowest bit of each cell
_LEFT_OF_ANOTHER, _ABOVE_ANOTHER = 0x0111011101110111, 0x0000111111111111


def _row_table() -> Array:
    """(left or right, row): the row after that slide, and above its 16 bits the exponents made."""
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
    return np.array([slid | made << 16, (mirrored[slid] | made << 16)[mirrored]], np.int32)


_ROWS = _row_table()


@compiled
def tile_at(board: int, cell: int) -> int:
    return board >> 4 * cell & 15


@compiled
def empty_cells(board: int) -> int:
    """The lowest of the four bits of each empty cell."""
    board |= board >> 1
    return ~(board | board >> 2) & ONES


@compiled
def nth_cell(cells: int, place: int) -> int:
    """One of the bits that `empty_cells` gave, counting from the lowest."""
    # Multiplying by ONES adds up, in each cell, those that come before it.
    before = np.uint64(cells << 4) * np.uint64(ONES)
    return cells & empty_cells(int(np.int64(before ^ np.uint64(place) * np.uint64(ONES))))


@compiled
def valid_moves(board: int) -> int:
    """A bit for each of UP, DOWN, LEFT and RIGHT that would change the board."""
    return _valid_along(board, 16, _ABOVE_ANOTHER) | _valid_along(board, 4, _LEFT_OF_ANOTHER) << 2


@compiled
def _valid_along(board: int, distance: int, pairs: int) -> int:
    """A bit for each way along a line: some tile has a gap, or its equal, on that side."""
    empty = empty_cells(board)
    merges = empty_cells(board ^ board >> distance) & ~empty & ~empty_cells(~board)
    backwards = (merges | empty & ~empty >> distance) & pairs
    forwards = (merges | ~empty & empty >> distance) & pairs
    return (backwards != 0) | (forwards != 0) << 1


@merged
def slide(board: int, move: int) -> tuple[int, int]:
    """The board after a move, and the exponents of the tiles that it made, four bits each."""
    # A vertical move is a sideways one on the transposed board. Making both boards and then
    # choosing spares a branch that could not be predicted.
    vertical, backwards = move < LEFT, move & 1
    board = _choose(vertical, _transposed(board), board)
    slid = made = 0
    for row in range(SIDE):
        entry = int(_ROWS[backwards, board >> 16 * row & 0xFFFF])
        slid |= (entry & 0xFFFF) << 16 * row
        made |= entry >> 16 << 8 * row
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
