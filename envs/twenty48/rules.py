"""2048's two sets of rules: the default, which shapes its rewards, and the standard game."""

import numpy as np

from sparring.envs.arrays import Bytes, Floats, Ints
from sparring.envs.bits import count_bits, highest_bit
from sparring.envs.compiled import compiled, inlined, merged
from sparring.envs.rules import Rules
from sparring.envs.state import HEADER, ILLEGAL_MOVE, SCORE, STEPS, end, roll
from sparring.envs.twenty48.board import (
    CELLS,
    LARGEST,
    SIDE,
    empty_cells,
    nth_cell,
    slide,
    tile_at,
    valid_moves,
)

BOARD = HEADER
VALID = BOARD + 1  # `valid_moves` of the board
TOP = VALID + 1  # the exponent of the largest tile
INVALID_MOVES = TOP + 1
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
# For the two exponents that one row made: the sum of their tiles, and the larger one.
_PAIRS = np.array([[a + b, max(a, b)] for a in _TILES for b in _TILES])
# For each value of VALID, the moves with the valid ones first: (16, 4).
_LISTS = np.argsort(~np.arange(16)[:, None] >> np.arange(4) & 1, kind="stable")
# For each exponent, a cell's channels as two int64: (16, 2).
_LOOKS = np.array(
    [[255 * (e > 0 and c in (0, e)) for c in range(CHANNELS)] for e in range(16)], np.uint8
).view(np.int64)


@compiled
def deal(state: Ints) -> None:
    add_tile(state)
    add_tile(state)


@inlined
def add_tile(state: Ints) -> None:
    empty = empty_cells(state[BOARD])
    place, tenth = divmod(roll(state, 10 * count_bits(empty)), 10)
    put_tile(state, nth_cell(empty, place), 1 + (state[STANDARD] & (tenth == 0)))


@merged
def put_tile(state: Ints, cell: int, exponent: int) -> None:
    state[BOARD] |= exponent * cell
    state[TOP] = max(state[TOP], exponent)
    state[VALID] = valid_moves(state[BOARD])


@compiled
def legal(state: Ints, seat: int, out: Ints) -> int:
    valid = state[VALID]
    for place in range(4):
        out[place] = _LISTS[valid, place]
    return count_bits(valid)


@merged
def worth(made: int) -> tuple[int, int]:
    """The points for the tiles that a slide made, and the exponent of the largest."""
    points = tiles = 0
    for row in range(SIDE):
        pair = made >> 8 * row & 0xFF
        points += _PAIRS[pair, 0]
        tiles |= _PAIRS[pair, 1]
    return points, highest_bit(tiles)


@merged
def merge(state: Ints, action: int) -> tuple[int, int, int]:
    """Slide and score. Returns the exponents made, the points for them, and the largest."""
    state[BOARD], made = slide(state[BOARD], action)
    points, top = worth(made)
    state[SCORE] += points
    state[TOP] = max(state[TOP], top)
    return made, points, top


@compiled
def apply(state: Ints, actions: Ints, rewards: Floats) -> None:
    made, points, top = merge(state, actions[0])
    add_tile(state)
    stuck = state[VALID] == 0
    if stuck:
        end(state, NO_MOVE_LEFT)

    if state[STANDARD]:
        rewards[0] += points
        return
    exponents, merges = 0, CELLS - count_bits(empty_cells(made))
    for place in range(8):
        exponents += tile_at(made, place)
    rewards[0] += exponents + merges * PAST_2048_BONUS * (state[TOP] >= PAST_2048)
    rewards[0] += stuck * REWARD_AT_THE_END
    if top == LARGEST:
        rewards[0] += REWARD_FOR_32768
        end(state, MADE_32768)


@compiled
def foul(state: Ints, offenders: int, rewards: Floats) -> None:
    """Nothing moves and no tile appears. Too many of these end the game, so that none can stall."""
    state[INVALID_MOVES] += 1
    invalid = state[INVALID_MOVES]
    exhausted = invalid > TOLERATED_INVALID and invalid * STEPS_PER_INVALID > state[STEPS]
    if exhausted:
        end(state, ILLEGAL_MOVE)
    if not state[STANDARD]:
        rewards[0] -= COST_OF_INVALID * (1 + exhausted)


@compiled
def observe(state: Ints, seat: int, out: Bytes) -> None:
    """(4, 4, 16): a tile sets channel 0 and that of its exponent."""
    board, halves = state[BOARD], out.view(np.int64)
    for cell in range(CELLS):
        exponent = tile_at(board, cell)
        halves[2 * cell], halves[2 * cell + 1] = _LOOKS[exponent, 0], _LOOKS[exponent, 1]


RULES = Rules(legal, apply, observe, deal, foul)
