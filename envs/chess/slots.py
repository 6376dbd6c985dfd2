"""The encoding by piece lists: each piece keeps a slot, and an action is a slot's move.

In a state, the slots are in the order of the actions, with the extra queens last. An observation
shows the extra queens before the pawns.
"""

import numpy as np

from sparring.envs.arrays import Bytes, Ints
from sparring.envs.chess.fen import squares_of
from sparring.envs.chess.geometry import DIAGONAL, JUMPS, STEPS, STRAIGHT, Step
from sparring.envs.chess.layout import MOST_SLOTS, SLOT_COUNT, SLOTS
from sparring.envs.chess.position import (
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
    pack,
    unpack,
)
from sparring.envs.compiled import compiled
from sparring.envs.errors import InputError

FIRST_QUEEN, FIRST_PAWN, FIRST_EXTRA = 7, 8, 16
MOST_EXTRA_QUEENS = MOST_SLOTS - FIRST_EXTRA
SLOT_KINDS = np.array(
    [KING, ROOK, ROOK, KNIGHT, KNIGHT, BISHOP, BISHOP, QUEEN]
    + [PAWN] * 8
    + [QUEEN] * MOST_EXTRA_QUEENS
)
_NAMES = {PAWN: "pawns", KNIGHT: "knights", BISHOP: "bishops", ROOK: "rooks", QUEEN: "queens"}


def _slides(steps: list[Step]) -> list[Step]:
    return [(file * times, rank * times) for file, rank in steps for times in range(1, 8)]


_MOVES = {
    KING: [*STEPS, (-2, 0), (2, 0)],
    ROOK: _slides(STRAIGHT),
    KNIGHT: JUMPS,
    BISHOP: _slides(DIAGONAL),
    QUEEN: _slides(STEPS),
    PAWN: [(0, 1), (0, 2), (-1, 1), (1, 1)],  # for Black, the ranks count downwards
}
# (actions, 3): each action's slot, files and ranks. And back, with negative steps wrapping round.
_MEANINGS = np.array(
    [(slot, *step) for slot, kind in enumerate(SLOT_KINDS) for step in _MOVES[kind]]
)
_ACTION_OF = np.zeros((MOST_SLOTS, 15, 15), np.int16)
_ACTION_OF[tuple(_MEANINGS.T)] = np.arange(len(_MEANINGS))


def action_count(extra_queens: int) -> int:
    return int(np.sum(_MEANINGS[:, 0] < FIRST_EXTRA + extra_queens))


def observation_size(extra_queens: int) -> int:
    return 1 + 2 * 2 * (FIRST_EXTRA + extra_queens)


def assign(state: Ints, extra_queens: int) -> None:
    """Put a new game's pieces into their slots, those of a kind from the a-file to the h-file."""
    count = state[SLOT_COUNT] = FIRST_EXTRA + extra_queens
    lists = state[SLOTS : SLOTS + 2 * MOST_SLOTS].reshape(2, -1)
    lists[:] = NONE
    for side, kind in np.ndindex(2, 6):
        squares = sorted(squares_of(state, side, kind), key=lambda square: square % 8)
        slots = np.flatnonzero(SLOT_KINDS[:count] == kind)
        if len(squares) > len(slots):
            raise InputError(
                f"The piece list has room for only {len(slots)} {_NAMES[kind]} a side."
            )
        lists[side, slots[: len(squares)]] = squares


@compiled
def action_of(state: Ints, move: int) -> int:
    source, target, _ = unpack(move)
    slot = _slot_at(state, state[TURN], source)
    ranks = ((target >> 3) - (source >> 3)) * _upwards(state, slot)
    return int(_ACTION_OF[slot, (target & 7) - (source & 7), ranks])


@compiled
def move_of(state: Ints, action: int) -> int:
    """The move that an action stands for here, legal or not. NONE if there is no such move."""
    slot = _MEANINGS[action, 0]
    source = state[SLOTS + MOST_SLOTS * state[TURN] + slot]
    file = (source & 7) + _MEANINGS[action, 1]
    rank = (source >> 3) + _MEANINGS[action, 2] * _upwards(state, slot)
    if source == NONE or not (0 <= file < 8 and 0 <= rank < 8):
        return NONE
    return pack(
        source, 8 * rank + file, QUEEN if SLOT_KINDS[slot] == PAWN and rank % 7 == 0 else PAWN
    )


@compiled
def follow(state: Ints, move: int) -> None:
    """Update both lists for a move that is about to be made."""
    source, target, promotion = unpack(move)
    side = state[TURN]
    own, theirs = SLOTS + MOST_SLOTS * side, SLOTS + MOST_SLOTS * (1 - side)
    slot = _slot_at(state, side, source)
    victim = _slot_at(state, 1 - side, captured_square(state, SLOT_KINDS[slot], target))
    if victim != NONE:
        state[theirs + victim] = NONE
    rook_source, rook_target = castling_rook(SLOT_KINDS[slot], source, target)
    if rook_source != NONE:
        state[own + _slot_at(state, side, rook_source)] = rook_target
    state[own + slot] = NONE
    state[own + (_free_queen_slot(state, side) if promotion else slot)] = target
    note_room(state)


@compiled
def note_room(state: Ints) -> None:
    """Tell the move generator which sides have no slot for another queen."""
    state[CANNOT_PROMOTE] = 0
    for side in range(2):
        state[CANNOT_PROMOTE] |= (_free_queen_slot(state, side) == NONE) << side


@compiled
def observe(state: Ints, seat: int, out: Bytes) -> None:
    """Whether the seat is White, then the file and rank of its own slots and of the other's."""
    seen, count = out.view(np.int8), state[SLOT_COUNT]
    seen[0] = seat == WHITE
    for owner in range(2):
        for slot in range(count):
            place = slot
            if slot >= FIRST_PAWN:
                place += -8 if slot >= FIRST_EXTRA else count - FIRST_EXTRA
            square, at = (
                state[SLOTS + MOST_SLOTS * (seat ^ owner) + slot],
                1 + 2 * (count * owner + place),
            )
            seen[at], seen[at + 1] = (NONE, NONE) if square == NONE else (square & 7, square >> 3)


@compiled
def _upwards(state: Ints, slot: int) -> int:
    return -1 if SLOT_KINDS[slot] == PAWN and state[TURN] != WHITE else 1


@compiled
def _slot_at(state: Ints, side: int, square: int) -> int:
    for slot in range(state[SLOT_COUNT]):
        if state[SLOTS + MOST_SLOTS * side + slot] == square:
            return slot
    return NONE


@compiled
def _free_queen_slot(state: Ints, side: int) -> int:
    """An extra queen's, or failing that the first queen's."""
    own = SLOTS + MOST_SLOTS * side
    for slot in range(FIRST_EXTRA, state[SLOT_COUNT]):
        if state[own + slot] == NONE:
            return slot
    return FIRST_QUEEN if state[own + FIRST_QUEEN] == NONE else NONE
