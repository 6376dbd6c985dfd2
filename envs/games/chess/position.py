"""The bitboard position at the start of a chess state, attacks on it, and making a move.

A move is `source | target << 6 | promotion << 12`. Castling is the king's move of two squares.
"""

from sparring.core.arrays import Ints
from sparring.core.bits import clear_lowest_bit, lowest_bit
from sparring.core.jit import compiled
from sparring.envs.games.chess.attacks import (
    KING_ATTACKS,
    KNIGHT_ATTACKS,
    PAWN_ATTACKS,
    bishop_attacks,
    rook_attacks,
)
from sparring.envs.state import HEADER

WHITE, BLACK = 0, 1  # also their seats
PAWN, KNIGHT, BISHOP, ROOK, QUEEN, KING = range(6)
NONE = -1  # no piece, or no square

PIECE_TYPES = HEADER  # six bitboards, by piece type
SIDES = PIECE_TYPES + 6  # two bitboards, by colour
TURN = SIDES + 2
CASTLING = TURN + 1  # a bitboard of the rooks that may still castle
EN_PASSANT = CASTLING + 1  # the square to capture on, only if that is legal
HALFMOVE_CLOCK = EN_PASSANT + 1  # plies since the last capture or pawn move
MOVE_NUMBER = HALFMOVE_CLOCK + 1
KING_CAPTURE = MOVE_NUMBER + 1  # 1 if check is not enforced
CANNOT_PROMOTE = KING_CAPTURE + 1  # a bit for each side whose piece list has no room for a queen
POSITION_SIZE = CANNOT_PROMOTE + 1


@compiled
def pack_move(source: int, target: int, promotion: int) -> int:
    """Encode a move as an integer. `promotion` is a piece type, or PAWN for no promotion."""
    return source | target << 6 | promotion << 12


@compiled
def unpack_move(move: int) -> tuple[int, int, int]:
    """Return a move's source square, target square and promotion."""
    return move & 63, move >> 6 & 63, move >> 12


@compiled
def pieces(state: Ints, side: int, piece_type: int) -> int:
    """Return the bitboard of a side's pieces of one type."""
    return int(state[SIDES + side] & state[PIECE_TYPES + piece_type])


@compiled
def piece_type_at(state: Ints, square: int) -> int:
    """Return the type of the piece on `square`, or NONE if it is empty."""
    found = NONE
    for piece_type in range(6):
        found += (piece_type + 1) * (state[PIECE_TYPES + piece_type] >> square & 1)
    return found


@compiled
def attackers(state: Ints, side: int, square: int, occupied: int) -> int:
    """Return the pieces of `side` that attack `square`, with `occupied` as the blockers."""
    queens = state[PIECE_TYPES + QUEEN]
    found: int = state[SIDES + side] & (
        PAWN_ATTACKS[1 - side, square] & state[PIECE_TYPES + PAWN]
        | KNIGHT_ATTACKS[square] & state[PIECE_TYPES + KNIGHT]
        | KING_ATTACKS[square] & state[PIECE_TYPES + KING]
        | bishop_attacks(square, occupied) & (state[PIECE_TYPES + BISHOP] | queens)
        | rook_attacks(square, occupied) & (state[PIECE_TYPES + ROOK] | queens)
    )
    return found


@compiled
def checkers(state: Ints, side: int) -> int:
    """Return the pieces that give check to the king of `side`."""
    king = lowest_bit(pieces(state, side, KING))
    return attackers(state, 1 - side, king, state[SIDES] | state[SIDES + 1])


@compiled
def en_passant_capturers(state: Ints) -> int:
    """Return the pawns that may capture en passant.

    Two pawns leave their squares at once, which no pin describes, so each capture is tried out.
    """
    side, target = state[TURN], state[EN_PASSANT]
    if target == NONE:
        return 0
    capturers = pawns = int(PAWN_ATTACKS[1 - side, target]) & pieces(state, side, PAWN)
    king, victim = lowest_bit(pieces(state, side, KING)), 1 << (target ^ 8)
    while pawns and not state[KING_CAPTURE]:
        pawn = 1 << lowest_bit(pawns)
        occupied = (state[SIDES] | state[SIDES + 1]) ^ pawn ^ victim | 1 << target
        if attackers(state, 1 - side, king, occupied) & ~victim:
            capturers ^= pawn
        pawns = clear_lowest_bit(pawns)
    return capturers


@compiled
def captured_square(state: Ints, piece_type: int, target: int) -> int:
    """Return the square on which a move captures, which is `target` except for en passant."""
    return target ^ 8 if piece_type == PAWN and target == state[EN_PASSANT] else target


@compiled
def castling_rook(piece_type: int, source: int, target: int) -> tuple[int, int]:
    """Return the rook's source and target if this move is castling, or else (NONE, NONE)."""
    if piece_type != KING or abs(target - source) != 2:
        return NONE, NONE
    return (source + 3, source + 1) if target > source else (source - 4, source - 1)


@compiled
def do_move(state: Ints, move: int) -> None:
    """Play a legal move, changing the position in place."""
    source, target, promotion = unpack_move(move)
    side, piece_type = state[TURN], piece_type_at(state, source)
    captured = 1 << captured_square(state, piece_type, target) & state[SIDES + 1 - side]
    for field in range(PIECE_TYPES, SIDES + 2):
        state[field] &= ~(captured | 1 << source)
    state[PIECE_TYPES + (promotion or piece_type)] |= 1 << target
    state[SIDES + side] |= 1 << target

    rook_source, rook_target = castling_rook(piece_type, source, target)
    if rook_source != NONE:
        state[PIECE_TYPES + ROOK] ^= 1 << rook_source | 1 << rook_target
        state[SIDES + side] ^= 1 << rook_source | 1 << rook_target
    state[CASTLING] &= ~(1 << source | 1 << target | (0xFF * (piece_type == KING)) << 56 * side)

    state[HALFMOVE_CLOCK] = 0 if captured or piece_type == PAWN else state[HALFMOVE_CLOCK] + 1
    state[MOVE_NUMBER] += side
    state[TURN] = 1 - side
    state[EN_PASSANT] = target ^ 8 if piece_type == PAWN and abs(target - source) == 16 else NONE
    if not en_passant_capturers(state):
        state[EN_PASSANT] = NONE
