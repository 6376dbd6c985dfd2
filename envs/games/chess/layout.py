"""The layout of a chess state after the position: counters, rewards, piece lists and history."""

from sparring.envs.games.chess.position import POSITION_SIZE

MAX_SLOTS = 24  # the longest piece list of one side
FIFTY_MOVES = 100  # in plies
NO_LIMIT = -1

PLIES = POSITION_SIZE  # moves made in this game. Unlike STEPS, it leaves out invalid attempts
MAX_PLIES = PLIES + 1
REPETITIONS = MAX_PLIES + 1  # earlier occurrences of this position
ATTEMPTS_LEFT = REPETITIONS + 1  # two fields, by side. NO_LIMIT where an invalid action just loses
SLOT_COUNT = ATTEMPTS_LEFT + 2  # the length of each piece list, or 0 with the plane encoding
REWARDS = SLOT_COUNT + 1  # float64 in place of int64: see shaping.py
REWARD_COUNT = 13
SLOTS = REWARDS + REWARD_COUNT  # (sides, MAX_SLOTS): the square of each piece, or NONE
HISTORY = SLOTS + 2 * MAX_SLOTS  # position keys, indexed by the halfmove clock
STATE_SIZE = HISTORY + FIFTY_MOVES + 1
