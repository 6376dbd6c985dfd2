"""The rest of a chess game's state: what follows the position."""

from sparring.envs.chess.position import POSITION_SIZE

MOST_SLOTS = 24  # of a side's piece list
FIFTY_MOVES = 100  # in plies
NO_LIMIT = -1

PLIES = POSITION_SIZE  # moves made in this game. Unlike STEPS, it leaves out invalid attempts
MAX_PLIES = PLIES + 1
REPETITIONS = MAX_PLIES + 1  # earlier occurrences of this position
ATTEMPTS_LEFT = REPETITIONS + 1  # two fields, by side. NO_LIMIT where an invalid action just loses
SLOT_COUNT = ATTEMPTS_LEFT + 2  # the length of each piece list, or 0 under the encoding by planes
REWARDS = SLOT_COUNT + 1  # float64 in place of int64: see shaping.py
REWARD_COUNT = 13
SLOTS = REWARDS + REWARD_COUNT  # (sides, MOST_SLOTS): the square of each piece, or NONE
HISTORY = SLOTS + 2 * MOST_SLOTS  # the key of each position since the clock was reset, by clock
STATE_SIZE = HISTORY + FIFTY_MOVES + 1
