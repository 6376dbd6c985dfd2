"""2048's afterstates: the board after a slide, before a tile appears. Features are exponents."""

import numpy as np

from sparring.core.arrays import Bytes, Floats, Ints
from sparring.core.bits import popcount
from sparring.core.jit import compiled, inline
from sparring.envs.afterstates import Halves
from sparring.envs.games.twenty48.board import (
    DOWN,
    LEFT,
    MAX_EXPONENT,
    RIGHT,
    UP,
    empty_cells,
    nth_cell,
    slide,
)
from sparring.envs.games.twenty48.rules import (
    BOARD,
    HIGHEST_EXPONENT,
    MADE_32768,
    NO_MOVE_LEFT,
    STANDARD,
    VALID_MOVES,
    merge_points,
    put_tile,
    slide_and_score,
)
from sparring.envs.state import end


@compiled
def moves(state: Ints, actions: Ints, points: Floats, features: Bytes) -> int:
    """List the legal moves with their points and afterstates, as `Halves.moves` describes.

    A move that changes nothing is written too, and then overwritten. That avoids a branch.
    """
    board, count = state[BOARD], 0
    for action in (UP, DOWN, LEFT, RIGHT):
        afterstate, merged = slide(board, action)
        words = features[count].view(np.int64)
        words[0], words[1] = _as_bytes(afterstate), _as_bytes(afterstate >> 32)
        actions[count], points[count] = action, merge_points(merged)[0]
        count += afterstate != board
    return count


@inline
def _as_bytes(board: int) -> int:
    """Unpack the first eight cells from four bits to one byte each."""
    board = (board & 0xFFFF) | (board & 0xFFFF0000) << 16
    board = (board | board << 8) & 0x00FF00FF00FF00FF
    return (board | board << 4) & 0x0F0F0F0F0F0F0F0F


@compiled
def reveal(state: Ints, action: int, outcome: int) -> float:
    """Play the action with the given new tile, and return that outcome's probability.

    The outcomes are a 2 on each empty cell in turn, and then under the standard rules a 4.
    """
    slide_and_score(state, action)
    empty = empty_cells(state[BOARD])
    count = popcount(empty)
    if outcome >= count << state[STANDARD]:
        return 0.0
    is_four = outcome >= count
    put_tile(state, nth_cell(empty, outcome - is_four * count), 1 + is_four)
    if state[HIGHEST_EXPONENT] == MAX_EXPONENT and not state[STANDARD]:
        end(state, MADE_32768)
    elif not state[VALID_MOVES]:
        end(state, NO_MOVE_LEFT)
    four_prob = 0.1 * float(state[STANDARD])
    return (four_prob if is_four else 1 - four_prob) / count


HALVES = Halves(moves, reveal)
