"""The piece-list encoding: each piece keeps a slot, and an action is a slot and an offset.

In a state, the slots are in the order of the actions, with the extra queens last. An observation
shows the extra queens before the pawns.
"""

import numpy as np

from sparring.core.arrays import Bytes, Ints
from sparring.core.errors import InputError
from sparring.core.jit import compiled
from sparring.envs.games.chess.attacks import (
    DIAGONAL,
    DIRECTIONS,
    KNIGHT_OFFSETS,
    ORTHOGONAL,
    Offset,
)
from sparring.envs.games.chess.fen import squares_of
from sparring.envs.games.chess.layout import MAX_SLOTS, SLOT_COUNT, SLOTS
from sparring.envs.games.chess.position import (
    BISHOP,
    CANNOT_PROMOTE,
    KING,
    KNIGHT,
    NONE,
    PAWN,
    QUEEN,
    ROOK,
    TURN,
    WHITE,
    captured_square,
    castling_rook,
    pack_move,
    unpack_move,
)

FIRST_QUEEN, FIRST_PAWN, FIRST_EXTRA = 7, 8, 16
MAX_EXTRA_QUEENS = MAX_SLOTS - FIRST_EXTRA
SLOT_TYPES = np.array(
    [KING, ROOK, ROOK, KNIGHT, KNIGHT, BISHOP, BISHOP, QUEEN]
    + [PAWN] * 8
    + [QUEEN] * MAX_EXTRA_QUEENS
)
_NAMES = {PAWN: "pawns", KNIGHT: "knights", BISHOP: "bishops", ROOK: "rooks", QUEEN: "queens"}


def _slides(steps: list[Offset]) -> list[Offset]:
    return [(file * times, rank * times) for file, rank in steps for times in range(1, 8)]


_MOVES = {
    KING: [*DIRECTIONS, (-2, 0), (2, 0)],
    ROOK: _slides(ORTHOGONAL),
    KNIGHT: KNIGHT_OFFSETS,
    BISHOP: _slides(DIAGONAL),
    QUEEN: _slides(DIRECTIONS),
    PAWN: [(0, 1), (0, 2), (-1, 1), (1, 1)],  # for Black, the ranks count downwards
}
# (actions, 3): each action's slot, file offset and rank offset. The inverse table follows, and
# negative offsets index it from the end.
_ACTION_TABLE = np.array(
    [(slot, *step) for slot, piece_type in enumerate(SLOT_TYPES) for step in _MOVES[piece_type]]
)
_ACTION_INDEX = np.zeros((MAX_SLOTS, 15, 15), np.int16)
_ACTION_INDEX[tuple(_ACTION_TABLE.T)] = np.arange(len(_ACTION_TABLE))


def action_count(extra_queens: int) -> int:
    """Return the number of actions when each side has this many slots for extra queens."""
    return int(np.sum(_ACTION_TABLE[:, 0] < FIRST_EXTRA + extra_queens))


def observation_size(extra_queens: int) -> int:
    return 1 + 2 * 2 * (FIRST_EXTRA + extra_queens)


def assign(state: Ints, extra_queens: int) -> None:
    """Put a new game's pieces into their slots, those of one type from the a-file to the h-file."""
    count = state[SLOT_COUNT] = FIRST_EXTRA + extra_queens
    lists = state[SLOTS : SLOTS + 2 * MAX_SLOTS].reshape(2, -1)
    lists[:] = NONE
    for side, piece_type in np.ndindex(2, 6):
        squares = sorted(squares_of(state, side, piece_type), key=lambda square: square % 8)
        slots = np.flatnonzero(SLOT_TYPES[:count] == piece_type)
        if len(squares) > len(slots):
            raise InputError(
                f"The piece list has room for only {len(slots)} {_NAMES[piece_type]} a side."
            )
        lists[side, slots[: len(squares)]] = squares


@compiled
def move_to_action(state: Ints, move: int) -> int:
    """Return the action index of a move by the side to move."""
    source, target, _ = unpack_move(move)
    slot = _slot_at(state, state[TURN], source)
    ranks = ((target >> 3) - (source >> 3)) * _rank_sign(state, slot)
    return int(_ACTION_INDEX[slot, (target & 7) - (source & 7), ranks])


@compiled
def action_to_move(state: Ints, action: int) -> int:
    """Return the move that an action stands for, legal or not, or NONE if there is none."""
    slot = _ACTION_TABLE[action, 0]
    source = state[SLOTS + MAX_SLOTS * state[TURN] + slot]
    file = (source & 7) + _ACTION_TABLE[action, 1]
    rank = (source >> 3) + _ACTION_TABLE[action, 2] * _rank_sign(state, slot)
    if source == NONE or not (0 <= file < 8 and 0 <= rank < 8):
        return NONE
    return pack_move(
        source, 8 * rank + file, QUEEN if SLOT_TYPES[slot] == PAWN and rank % 7 == 0 else PAWN
    )


@compiled
def apply_move(state: Ints, move: int) -> None:
    """Update both piece lists for a move that is about to be made."""
    source, target, promotion = unpack_move(move)
    side = state[TURN]
    ours, theirs = SLOTS + MAX_SLOTS * side, SLOTS + MAX_SLOTS * (1 - side)
    slot = _slot_at(state, side, source)
    victim = _slot_at(state, 1 - side, captured_square(state, SLOT_TYPES[slot], target))
    if victim != NONE:
        state[theirs + victim] = NONE
    rook_source, rook_target = castling_rook(SLOT_TYPES[slot], source, target)
    if rook_source != NONE:
        state[ours + _slot_at(state, side, rook_source)] = rook_target
    state[ours + slot] = NONE
    state[ours + (_free_queen_slot(state, side) if promotion else slot)] = target
    update_promotion_flags(state)


@compiled
def update_promotion_flags(state: Ints) -> None:
    """Tell the move generator which sides have no slot for another queen."""
    state[CANNOT_PROMOTE] = 0
    for side in range(2):
        state[CANNOT_PROMOTE] |= (_free_queen_slot(state, side) == NONE) << side


@compiled
def observe(state: Ints, seat: int, out: Bytes) -> None:
    """Write 1 for White or 0 for Black, then (file, rank) for our slots and the opponent's."""
    observation, count = out.view(np.int8), state[SLOT_COUNT]
    observation[0] = seat == WHITE
    for owner in range(2):
        for slot in range(count):
            index = slot
            if slot >= FIRST_PAWN:
                index += -8 if slot >= FIRST_EXTRA else count - FIRST_EXTRA
            square, start = (
                state[SLOTS + MAX_SLOTS * (seat ^ owner) + slot],
                1 + 2 * (count * owner + index),
            )
            observation[start], observation[start + 1] = (
                (NONE, NONE) if square == NONE else (square & 7, square >> 3)
            )


@compiled
def _rank_sign(state: Ints, slot: int) -> int:
    """Return the sign of the slot's rank offsets: -1 for Black's pawns, and otherwise 1."""
    return -1 if SLOT_TYPES[slot] == PAWN and state[TURN] != WHITE else 1


@compiled
def _slot_at(state: Ints, side: int, square: int) -> int:
    for slot in range(state[SLOT_COUNT]):
        if state[SLOTS + MAX_SLOTS * side + slot] == square:
            return slot
    return NONE


@compiled
def _free_queen_slot(state: Ints, side: int) -> int:
    """Return an empty extra-queen slot, or else the first queen's if it is empty, or NONE."""
    ours = SLOTS + MAX_SLOTS * side
    for slot in range(FIRST_EXTRA, state[SLOT_COUNT]):
        if state[ours + slot] == NONE:
            return slot
    return FIRST_QUEEN if state[ours + FIRST_QUEEN] == NONE else NONE
