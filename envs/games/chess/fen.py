"""Reading and writing positions in Forsyth-Edwards Notation (FEN).

A position that the move generator cannot handle is refused. A castling right or an en passant
square that the board does not support is dropped.
"""

import re

import numpy as np

from sparring.core.arrays import Ints
from sparring.core.errors import InputError
from sparring.envs.games.chess.attacks import BACK_RANKS, bitboard
from sparring.envs.games.chess.position import (
    CASTLING,
    EN_PASSANT,
    HALFMOVE_CLOCK,
    KING_CAPTURE,
    MOVE_NUMBER,
    NONE,
    PAWN,
    PIECE_TYPES,
    POSITION_SIZE,
    SIDES,
    TURN,
    checkers,
    en_passant_capturers,
)

LETTERS = "PNBRQKpnbrqk"  # by 6 * side + piece type
SQUARES = [file + rank for rank in "12345678" for file in "abcdefgh"]
# For each castling right: the king's letter and square, and the rook's letter and square.
CASTLING_RIGHTS = {
    "K": ("K", 4, "R", 7),
    "Q": ("K", 4, "R", 0),
    "k": ("k", 60, "r", 63),
    "q": ("k", 60, "r", 56),
}
MAX_LENGTH = 200
START = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"


def read_fen(fen: str, king_capture: bool = False) -> Ints:
    """Return the position, (POSITION_SIZE,). The two counters may be left out."""
    fields = fen.split()
    if len(fen) > MAX_LENGTH or not 4 <= len(fields) <= 6:
        raise InputError(
            "A FEN has 4 to 6 fields: board, turn, castling, en passant, two counters."
        )
    placement, turn, rights, en_passant, clock, number = fields + ["0", "1"][len(fields) - 4 :]
    board = _read_board(placement)
    _require(turn, "[wb]", "the turn must be w or b")
    rights = _read_castling(rights, board)
    _require(en_passant, "-|[a-h][36]", "the en passant square must be - or on rank 3 or 6")
    for counter in (clock, number):
        _require(counter, "[0-9]{1,9}", "a counter must be a whole number")

    position = np.zeros(POSITION_SIZE, np.int64)
    for index, letter in enumerate(LETTERS):
        squares = bitboard(square for square in range(64) if board[square] == letter)
        position[[PIECE_TYPES + index % 6, SIDES + index // 6]] |= squares
    side = position[TURN] = "wb".index(turn)
    position[CASTLING] = bitboard(
        corner
        for right, (king, home, rook, corner) in CASTLING_RIGHTS.items()
        if right in rights and board[home] == king and board[corner] == rook
    )
    position[HALFMOVE_CLOCK], position[MOVE_NUMBER] = int(clock), max(int(number), 1)
    position[KING_CAPTURE], position[EN_PASSANT] = king_capture, NONE

    if position[PIECE_TYPES + PAWN] & BACK_RANKS:
        raise InputError("The FEN has a pawn on the first or last rank.")
    if fen != START and not king_capture and checkers(position, 1 - side):
        raise InputError("In the FEN, the side that is not to move is in check.")
    if en_passant[1:] == "63"[side]:
        target, ahead = SQUARES.index(en_passant), 8 - 16 * side
        if board[target - ahead] + board[target] + board[target + ahead] == "pP"[side] + "..":
            position[EN_PASSANT] = target
            position[EN_PASSANT] = target if en_passant_capturers(position) else NONE
    return position


def write_fen(state: Ints) -> str:
    """Return the FEN of the position."""
    ranks = "/".join(ranks_of(state))
    rights = "".join(
        right for right, (*_, corner) in CASTLING_RIGHTS.items() if state[CASTLING] >> corner & 1
    )
    en_passant = "-" if state[EN_PASSANT] == NONE else SQUARES[state[EN_PASSANT]]
    placement = re.sub(r"\.+", lambda gap: str(len(gap[0])), ranks)
    fields = (
        placement,
        "wb"[state[TURN]],
        rights or "-",
        en_passant,
        state[HALFMOVE_CLOCK],
        state[MOVE_NUMBER],
    )
    return " ".join(map(str, fields))


def ranks_of(state: Ints) -> list[str]:
    """Return the board as one string per rank, from rank 8 down, with "." for an empty square."""
    board = ["."] * 64
    for index, letter in enumerate(LETTERS):
        for square in squares_of(state, *divmod(index, 6)):
            board[square] = letter
    return ["".join(board[start : start + 8]) for start in range(56, -1, -8)]


def squares_of(state: Ints, side: int, piece_type: int) -> list[int]:
    """Return the squares of a side's pieces of one type."""
    bits = int(state[SIDES + side] & state[PIECE_TYPES + piece_type])
    return [square for square in range(64) if bits >> square & 1]


def _read_board(placement: str) -> str:
    """Parse a FEN's piece placement into 64 characters from a1, with "." for an empty square."""
    _require(placement, f"[{LETTERS}1-8/]+", f"the board may hold only {LETTERS}, 1 to 8 and /")
    ranks = re.sub("[1-8]", lambda gap: "." * int(gap[0]), placement).split("/")
    if [len(rank) for rank in ranks] != [8] * 8:
        raise InputError("The FEN's board must have 8 ranks of 8 squares.")
    board = "".join(reversed(ranks))
    if board.count("K") != 1 or board.count("k") != 1:
        raise InputError("The FEN must have exactly one king of each colour.")
    return board


def _read_castling(rights: str, board: str) -> str:
    """Return the rights as KQkq. Shredder-FEN names the rooks' files instead, as HAha."""
    standard = rights
    for file, (right, (king, home, *_)) in zip("HAha", CASTLING_RIGHTS.items(), strict=True):
        if board[home] == king:
            standard = standard.replace(file, right)
    if not re.fullmatch("-|[KQkq]{1,4}", standard):
        raise InputError(
            f"In a FEN the castling rights must be - or from KQkq (not Chess960), not {rights!r}."
        )
    return standard


def _require(field: str, pattern: str, rule: str) -> None:
    if not re.fullmatch(pattern, field):
        raise InputError(f"In a FEN {rule}, not {field!r}.")
