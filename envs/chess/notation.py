"""EPD, PGN and algebraic notation, by way of python-chess."""

import io
import re
import textwrap
from collections.abc import Iterable, Mapping
from typing import TypeGuard

import chess
import chess.pgn

from sparring.envs.chess.fen import START, read_fen
from sparring.envs.chess.game import Chess
from sparring.envs.errors import InputError
from sparring.envs.game import Game

_FEN = re.compile(r"\s*(?:[^\s;]+\s+){3}[^\s;]+(?:\s+\d+\s+\d+\b)?")
_ASIDES = re.compile(r'\[\s*\w+\s+".*?"\s*\]|\{[^}]*\}|(?:;|^%).*|\be\.p\.', re.MULTILINE)
_NO_BRACKETS = str.maketrans("{}[]%", "()()?")
_MOVES = re.compile(r"[NBRQK]?[a-h]?[1-8]?[-x]?[a-h][1-8](?:=?[NBRQnbrq])?|O-O(?:-O)?|[$!?*()]")


def is_standard(game: Game) -> TypeGuard[Chess]:
    """Whether this is the chess that the rest of the world plays."""
    return isinstance(game, Chess) and game.rules == "standard"


def from_epd(line: str) -> chess.Board:
    """The position of an EPD line, or of a FEN. Of its operations, only the counters count."""
    fen = found[0] if (found := _FEN.match(line)) else line
    if len(fen.split()) == 4:
        counters = dict(re.findall(r"\b(hmvc|fmvn) +(\d+)", line))
        fen += f" {counters.get('hmvc', 0)} {counters.get('fmvn', 1)}"
    read_fen(fen)  # which says best what is wrong with one
    try:
        return chess.Board(fen)
    except ValueError as error:
        raise InputError(f"{error}.") from None


def from_pgn(text: str, plies: int | None) -> chess.Board:
    """One game's main line, up to so many plies."""
    # python-chess skips what it does not know, and so takes Sf3 for the pawn's move f3.
    rest = _MOVES.sub(" ", _ASIDES.sub(" ", text))
    if stray := re.search(r"[^\d\s.…+#=/½-]+", rest):
        raise InputError(f"cannot read {stray[0][:20]!r} in this game. Write moves such as Nf3.")
    # To python-chess, a blank line ends a game.
    game = chess.pgn.read_game(io.StringIO(re.sub(r"\n\s*\n", "\n", text)), Visitor=_StrictBuilder)
    board = game.board() if game else chess.Board()
    if board.chess960 or type(board) is not chess.Board:
        raise InputError("this is a game of Chess960 or another variant, not of standard chess.")
    read_fen(board.fen())
    for move in list(game.mainline_moves() if game else ())[:plies]:
        board.push(move)
    return board


def as_opening(board: chess.Board) -> tuple[str | None, tuple[str, ...]]:
    """Where the board began, if not at the usual start, and its moves since, in UCI notation."""
    root = board.root()
    if root.status() & chess.STATUS_INVALID_CASTLING_RIGHTS:
        raise InputError("the castling rights do not fit the board. Chess960 is not supported.")
    if not all(board.move_stack):
        raise InputError("an opening cannot have a null move.")
    if board.is_game_over() or board.is_fifty_moves() or board.is_repetition():
        raise InputError("this game is over. Take it out, or cut it short with --opening-plies.")
    return None if root.fen() == START else root.fen(), tuple(m.uci() for m in board.move_stack)


def algebraic(fen: str, moves: Iterable[str]) -> list[str]:
    """Legal moves in UCI notation, as PGN writes them: `1. e4`, `e5`, `2. Nf3`."""
    board, written = chess.Board(fen), list[str]()
    for move in moves:
        dots = ". " if board.turn else "... "
        number = f"{board.fullmove_number}{dots}" if board.turn or not written else ""
        written.append(number + board.san_and_push(chess.Move.from_uci(move)))
    return written


def as_pgn(tags: Mapping[str, str], moves: Iterable[str], ending: str | None) -> str:
    """One game, from its `algebraic` moves. The tags have its Result."""
    head = "".join(f'[{tag} "{_escaped(value)}"]\n' for tag, value in tags.items())
    remark = [f"{{{ending.translate(_NO_BRACKETS)}}}"] if ending else []
    text = " ".join([*moves, *remark, tags["Result"]])
    return f"{head}\n{textwrap.fill(text, 79, break_on_hyphens=False)}\n\n"


def _escaped(value: str) -> str:
    return " ".join(value.splitlines()).replace("\\", "\\\\").replace('"', '\\"')


class _StrictBuilder(chess.pgn.GameBuilder[chess.pgn.Game]):
    def handle_error(self, error: Exception) -> None:
        raise InputError(f"cannot play this game: {str(error)[:200]}.")
