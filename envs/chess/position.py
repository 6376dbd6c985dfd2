"""A chess position, which is the first part of a game's state, and making a move in it.

A move is `source | target << 6 | promotion << 12`. Castling is the king's move of two squares.
"""

from sparring.envs.arrays import Ints
from sparring.envs.bits import lowest_bit, without_lowest
from sparring.envs.chess.geometry import (
    KING_STEPS,
    KNIGHT_JUMPS,
    PAWN_CAPTURES,
    bishop_reach,
    rook_reach,
)
from sparring.envs.compiled import compiled
from sparring.envs.state import HEADER

WHITE, BLACK = 0, 1  # also their seats
PAWN, KNIGHT, BISHOP, ROOK, QUEEN, KING = range(6)
NONE = -1  # no piece, or no square

KINDS = HEADER  # six bitboards
SIDES = KINDS + 6  # two bitboards
TURN = SIDES + 2
CASTLING = TURN + 1  # a bitboard of the rooks that may still castle
EN_PASSANT = CASTLING + 1  # the square to capture on, only if that is legal
CLOCK = EN_PASSANT + 1  # plies since the last capture or pawn move
MOVE_NUMBER = CLOCK + 1
KING_CAPTURE = MOVE_NUMBER + 1  # 1 if check is not enforced
CANNOT_PROMOTE = KING_CAPTURE + 1  # a bit for each side whose piece list has no room for a queen
POSITION_SIZE = CANNOT_PROMOTE + 1


@compiled
def pack(source: int, target: int, promotion: int) -> int:
    """`promotion` is PAWN for none."""
    return source | target << 6 | promotion << 12


@compiled
def unpack(move: int) -> tuple[int, int, int]:
    return move & 63, move >> 6 & 63, move >> 12


@compiled
def pieces(state: Ints, side: int, kind: int) -> int:
    return int(state[SIDES + side] & state[KINDS + kind])


@compiled
def kind_at(state: Ints, square: int) -> int:
    found = NONE
    for kind in range(6):
        found += (kind + 1) * (state[KINDS + kind] >> square & 1)
    return found


@compiled
def attackers(state: Ints, side: int, square: int, occupied: int) -> int:
    """The pieces of `side` that would attack the square, if only `occupied` stood in the way."""
    queens = state[KINDS + QUEEN]
    found: int = state[SIDES + side] & (
        PAWN_CAPTURES[1 - side, square] & state[KINDS + PAWN]
        | KNIGHT_JUMPS[square] & state[KINDS + KNIGHT]
        | KING_STEPS[square] & state[KINDS + KING]
        | bishop_reach(square, occupied) & (state[KINDS + BISHOP] | queens)
        | rook_reach(square, occupied) & (state[KINDS + ROOK] | queens)
    )
    return found


@compiled
def checkers(state: Ints, side: int) -> int:
    """The pieces that attack the king of `side`."""
    king = lowest_bit(pieces(state, side, KING))
    return attackers(state, 1 - side, king, state[SIDES] | state[SIDES + 1])


@compiled
def en_passant_takers(state: Ints) -> int:
    """The pawns that may capture en passant.

    Two pawns leave their squares at once, which no pin describes, so each capture is tried out.
    """
    side, target = state[TURN], state[EN_PASSANT]
    if target == NONE:
        return 0
    takers = pawns = int(PAWN_CAPTURES[1 - side, target]) & pieces(state, side, PAWN)
    king, victim = lowest_bit(pieces(state, side, KING)), 1 << (target ^ 8)
    while pawns and not state[KING_CAPTURE]:
        pawn = 1 << lowest_bit(pawns)
        occupied = (state[SIDES] | state[SIDES + 1]) ^ pawn ^ victim | 1 << target
        if attackers(state, 1 - side, king, occupied) & ~victim:
            takers ^= pawn
        pawns = without_lowest(pawns)
    return takers


@compiled
def captured_square(state: Ints, kind: int, target: int) -> int:
    """Where a piece of this kind captures by moving to `target`."""
    return target ^ 8 if kind == PAWN and target == state[EN_PASSANT] else target


@compiled
def castling_rook(kind: int, source: int, target: int) -> tuple[int, int]:
    """The rook's source and target if this move is castling, or else NONE twice."""
    if kind != KING or abs(target - source) != 2:
        return NONE, NONE
    return (source + 3, source + 1) if target > source else (source - 4, source - 1)


@compiled
def make(state: Ints, move: int) -> None:
    source, target, promotion = unpack(move)
    side, kind = state[TURN], kind_at(state, source)
    taken = 1 << captured_square(state, kind, target) & state[SIDES + 1 - side]
    for field in range(KINDS, SIDES + 2):
        state[field] &= ~(taken | 1 << source)
    state[KINDS + (promotion or kind)] |= 1 << target
    state[SIDES + side] |= 1 << target

    rook_source, rook_target = castling_rook(kind, source, target)
    if rook_source != NONE:
        state[KINDS + ROOK] ^= 1 << rook_source | 1 << rook_target
        state[SIDES + side] ^= 1 << rook_source | 1 << rook_target
    state[CASTLING] &= ~(1 << source | 1 << target | (0xFF * (kind == KING)) << 56 * side)

    state[CLOCK] = 0 if taken or kind == PAWN else state[CLOCK] + 1
    state[MOVE_NUMBER] += side
    state[TURN] = 1 - side
    state[EN_PASSANT] = target ^ 8 if kind == PAWN and abs(target - source) == 16 else NONE
    if not en_passant_takers(state):
        state[EN_PASSANT] = NONE
