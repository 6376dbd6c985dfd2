"""2048's two sets of rules: the default, which shapes its rewards, and the standard game."""

from sparring.envs.arrays import Bytes, Floats, Ints
from sparring.envs.bits import count_bits, lowest_bit, without_lowest
from sparring.envs.compiled import compiled
from sparring.envs.rules import Rules
from sparring.envs.state import HEADER, ILLEGAL_MOVE, SCORE, STEPS, end, roll
from sparring.envs.twenty48.board import CELLS, LARGEST, empty_cells, slide, tile_at, valid_moves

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


@compiled
def deal(state: Ints) -> None:
    add_tile(state)
    add_tile(state)


@compiled
def add_tile(state: Ints) -> None:
    empty = empty_cells(state[BOARD])
    place, tenth = divmod(roll(state, 10 * count_bits(empty)), 10)
    exponent = 1 + (state[STANDARD] & (tenth == 0))
    for _ in range(place):
        empty = without_lowest(empty)
    state[BOARD] |= exponent << lowest_bit(empty)
    state[TOP] = max(state[TOP], exponent)
    state[VALID] = valid_moves(state[BOARD])


@compiled
def legal(state: Ints, seat: int, out: Ints) -> int:
    count = 0
    for move in range(4):
        out[count] = move
        count += state[VALID] >> move & 1
    return count


@compiled
def apply(state: Ints, actions: Ints, rewards: Floats) -> None:
    state[BOARD], made = slide(state[BOARD], actions[0])
    merges = exponents = points = top = 0
    for place in range(8):
        exponent = tile_at(made, place)
        merges += exponent > 0
        exponents += exponent
        points += 1 << exponent & ~1
        top = max(top, exponent)
    state[SCORE] += points
    state[TOP] = max(state[TOP], top)
    add_tile(state)
    stuck = state[VALID] == 0
    if stuck:
        end(state, NO_MOVE_LEFT)

    if state[STANDARD]:
        rewards[0] += points
        return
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
    board = state[BOARD]
    for cell in range(CELLS):
        exponent = tile_at(board, cell)
        out[CHANNELS * cell + exponent] = 255
        out[CHANNELS * cell] = 255 * (exponent > 0)


RULES = Rules(legal, apply, observe, deal, foul)
