"""2048's compiled rules: the default ones, with shaped rewards, and the standard ones."""

import numpy as np

from sparring.core.arrays import Bytes, Floats, Ints
from sparring.core.bits import highest_bit, popcount
from sparring.core.jit import compiled, inline, inline_allocating
from sparring.envs.compiled.rules import Rules
from sparring.envs.games.twenty48.board import (
    CELLS,
    MAX_EXPONENT,
    SIDE,
    empty_cells,
    nth_cell,
    slide,
    tile_at,
    valid_moves,
)
from sparring.envs.state import HEADER, ILLEGAL_MOVE, SCORE, STEPS, end, roll

BOARD = HEADER
VALID_MOVES = BOARD + 1  # `valid_moves` of the board
HIGHEST_EXPONENT = VALID_MOVES + 1  # the exponent of the largest tile
INVALID_MOVES = HIGHEST_EXPONENT + 1
STANDARD = INVALID_MOVES + 1  # 1 under the standard rules
STATE_SIZE = STANDARD + 1

ENDINGS = ("too many invalid moves", "no move left", "made 32768")
NO_MOVE_LEFT, MADE_32768 = 1, 2
CHANNELS = 16

# The default rules' rewards.
PAST_2048, PAST_2048_BONUS = 12, 10  # from this exponent on, each merge pays more
REWARD_FOR_32768, REWARD_AT_THE_END, COST_OF_INVALID = 1000, 1, 5
TOLERATED_INVALID, STEPS_PER_INVALID = 16, 10

_TILES = [0, *(2**exponent for exponent in range(1, 16))]
# For the two exponents that one row merged into: the sum of their tiles, and the larger one.
_MERGE_TABLE = np.array([[a + b, max(a, b)] for a in _TILES for b in _TILES])
# For each value of VALID_MOVES, the moves with the valid ones first: (16, 4).
_SORTED_MOVES = np.argsort(~np.arange(16)[:, None] >> np.arange(4) & 1, kind="stable")
# For each exponent, a cell's channels as two int64: (16, 2).
_CELL_CHANNELS = np.array(
    [[255 * (e > 0 and c in (0, e)) for c in range(CHANNELS)] for e in range(16)], np.uint8
).view(np.int64)


@compiled
def deal(state: Ints) -> None:
    add_tile(state)
    add_tile(state)


@inline_allocating
def add_tile(state: Ints) -> None:
    """Put a new tile on a random empty cell."""
    empty = empty_cells(state[BOARD])
    n, tenth = divmod(roll(state, 10 * popcount(empty)), 10)
    put_tile(state, nth_cell(empty, n), 1 + (state[STANDARD] & (tenth == 0)))


@inline
def put_tile(state: Ints, cell: int, exponent: int) -> None:
    """Put a tile on an empty cell, which is given as a bit from `empty_cells`."""
    state[BOARD] |= exponent * cell
    state[HIGHEST_EXPONENT] = max(state[HIGHEST_EXPONENT], exponent)
    state[VALID_MOVES] = valid_moves(state[BOARD])


@compiled
def legal(state: Ints, seat: int, out: Ints) -> int:
    valid = state[VALID_MOVES]
    for index in range(4):
        out[index] = _SORTED_MOVES[valid, index]
    return popcount(valid)


@inline
def merge_points(merged: int) -> tuple[int, int]:
    """Return the points for a slide's merged tiles, and the exponent of the largest."""
    points = tiles = 0
    for row in range(SIDE):
        pair = merged >> 8 * row & 0xFF
        points += _MERGE_TABLE[pair, 0]
        tiles |= _MERGE_TABLE[pair, 1]
    return points, highest_bit(tiles)


@inline
def slide_and_score(state: Ints, action: int) -> tuple[int, int, int]:
    """Play a slide, and return the merged exponents, their points, and the largest exponent."""
    state[BOARD], merged = slide(state[BOARD], action)
    points, largest = merge_points(merged)
    state[SCORE] += points
    state[HIGHEST_EXPONENT] = max(state[HIGHEST_EXPONENT], largest)
    return merged, points, largest


@compiled
def apply(state: Ints, actions: Ints, rewards: Floats) -> None:
    merged, points, largest = slide_and_score(state, actions[0])
    add_tile(state)
    stuck = state[VALID_MOVES] == 0
    if stuck:
        end(state, NO_MOVE_LEFT)

    if state[STANDARD]:
        rewards[0] += points
        return
    exponents, merges = 0, CELLS - popcount(empty_cells(merged))
    for index in range(8):
        exponents += tile_at(merged, index)
    rewards[0] += exponents + merges * PAST_2048_BONUS * (state[HIGHEST_EXPONENT] >= PAST_2048)
    rewards[0] += stuck * REWARD_AT_THE_END
    if largest == MAX_EXPONENT:
        rewards[0] += REWARD_FOR_32768
        end(state, MADE_32768)


@compiled
def foul(state: Ints, offenders: int, rewards: Floats) -> None:
    """Count an invalid move, which moves nothing. Too many end the game, so that none can stall."""
    state[INVALID_MOVES] += 1
    invalid = state[INVALID_MOVES]
    exhausted = invalid > TOLERATED_INVALID and invalid * STEPS_PER_INVALID > state[STEPS]
    if exhausted:
        end(state, ILLEGAL_MOVE)
    if not state[STANDARD]:
        rewards[0] -= COST_OF_INVALID * (1 + exhausted)


@compiled
def observe(state: Ints, seat: int, out: Bytes) -> None:
    """Write a (4, 4, 16) observation, in which a tile sets channel 0 and that of its exponent."""
    board, words = state[BOARD], out.view(np.int64)
    for cell in range(CELLS):
        exponent = tile_at(board, cell)
        words[2 * cell], words[2 * cell + 1] = (
            _CELL_CHANNELS[exponent, 0],
            _CELL_CHANNELS[exponent, 1],
        )


RULES = Rules(legal, apply, observe, deal, foul)
