"""The board once it has slid and before a tile appears. Its features are the cells' exponents."""

import numpy as np

from sparring.envs.afterstates import Halves
from sparring.envs.arrays import Bytes, Floats, Ints
from sparring.envs.bits import count_bits
from sparring.envs.compiled import compiled, merged
from sparring.envs.state import end
from sparring.envs.twenty48.board import (
    DOWN,
    LARGEST,
    LEFT,
    RIGHT,
    UP,
    empty_cells,
    nth_cell,
    slide,
)
from sparring.envs.twenty48.rules import (
    BOARD,
    MADE_32768,
    NO_MOVE_LEFT,
    STANDARD,
    TOP,
    VALID,
    merge,
    put_tile,
    worth,
)


@compiled
def moves(state: Ints, actions: Ints, points: Floats, features: Bytes) -> int:
    """A move that changes nothing is written too, and then written over. That spares a branch."""
    board, count = state[BOARD], 0
    for action in (UP, DOWN, LEFT, RIGHT):
        slid, made = slide(board, action)
        halves = features[count].view(np.int64)
        halves[0], halves[1] = _as_bytes(slid), _as_bytes(slid >> 32)
        actions[count], points[count] = action, worth(made)[0]
        count += slid != board
    return count


@merged
def _as_bytes(board: int) -> int:
    """The first eight cells, spread out to a byte each."""
    board = (board & 0xFFFF) | (board & 0xFFFF0000) << 16
    board = (board | board << 8) & 0x00FF00FF00FF00FF
    return (board | board << 4) & 0x0F0F0F0F0F0F0F0F


@compiled
def reveal(state: Ints, action: int, outcome: int) -> float:
    """A 2 on each empty cell in turn, and then under the standard rules a 4."""
    merge(state, action)
    empty = empty_cells(state[BOARD])
    count = count_bits(empty)
    if outcome >= count << state[STANDARD]:
        return 0.0
    is_four = outcome >= count
    put_tile(state, nth_cell(empty, outcome - is_four * count), 1 + is_four)
    if state[TOP] == LARGEST and not state[STANDARD]:
        end(state, MADE_32768)
    elif not state[VALID]:
        end(state, NO_MOVE_LEFT)
    fours = 0.1 * float(state[STANDARD])
    return (fours if is_four else 1 - fours) / count


HALVES = Halves(moves, reveal)
