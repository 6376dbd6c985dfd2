"""Reading and writing EPD, PGN and standard algebraic notation (SAN), with python-chess."""

import io
import re
import textwrap
from collections.abc import Iterable, Mapping
from typing import TypeGuard

import chess
import chess.pgn

from sparring.core.errors import InputError
from sparring.envs.game import Game
from sparring.envs.games.chess.fen import START, read_fen
from sparring.envs.games.chess.game import Chess

_FEN = re.compile(r"\s*+(?:[^\s;]++\s++){3}[^\s;]++(?:\s++\d++\s++\d++\b|\s++\d++(?![^\s;]))?")
_TAGS_AND_COMMENTS = re.compile(
    r'\[\s*+(?P<tag>\w++)\s++"(?P<value>.*?)"\s*+\]|\{[^}]*+\}|(?:;|^%).*|\be\.p\.', re.MULTILINE
)
_NO_BRACKETS = str.maketrans("{}[]%", "()()?")
_MOVES = re.compile(r"[NBRQK]?[a-h]?[1-8]?[-x]?[a-h][1-8](?:=?[NBRQnbrq])?|O-O(?:-O)?|[$!?*()]")
_UNKNOWN_TOKEN = re.compile(r"[^\d\s.…+#=/½-]+|\d{4,}|\b00+\b")


def is_standard(game: Game) -> TypeGuard[Chess]:
    """Return whether the game is chess under the standard rules."""
    return isinstance(game, Chess) and game.rules == "standard"


def from_epd(line: str) -> chess.Board:
    """Return the position of an EPD line or a FEN. Of the operations, only the counters count."""
    fen = _full_fen(line)
    try:
        return chess.Board(fen)
    except ValueError as error:
        raise InputError(f"{error}.") from None


def from_pgn(text: str, plies: int | None) -> chess.Board:
    """Return the board after one game's main line, or after so many plies of it."""
    tags = {
        match["tag"].lower(): match["value"]
        for match in _TAGS_AND_COMMENTS.finditer(text)
        if match["tag"]
    }
    moves = " ".join(_TAGS_AND_COMMENTS.sub(" ", text).split())
    # python-chess skips what it does not know, and so takes Sf3 for the pawn's move f3.
    if token := _UNKNOWN_TOKEN.search(_MOVES.sub(" ", moves)):
        raise InputError(f"cannot read {token[0][:20]!r} in this game. Write moves such as Nf3.")
    if moves.count("(") > moves.count(")"):
        raise InputError("a variation in this game never ends. Close it with ).")
    fen, variant = _full_fen(tags.get("fen") or START), tags.get("variant") or "Standard"
    plain = io.StringIO(f'[FEN "{fen}"]\n[Variant "{_escaped(variant)}"]\n\n{moves}')
    game = chess.pgn.read_game(plain, Visitor=_MainLineBuilder)
    assert game is not None
    board = game.board()
    if board.chess960 or type(board) is not chess.Board:
        raise InputError("this is a game of Chess960 or another variant, not of standard chess.")
    for move in list(game.mainline_moves())[:plies]:
        board.push(move)
    return board


def is_moves(text: str) -> bool:
    """Return whether the text has moves in algebraic notation, and no other words."""
    text = _TAGS_AND_COMMENTS.sub(" ", text)
    return bool(re.search("[a-h][1-8]", text)) and not _UNKNOWN_TOKEN.search(_MOVES.sub(" ", text))


def as_opening(board: chess.Board) -> tuple[str | None, tuple[str, ...]]:
    """Return the first FEN, or None for the usual start, and the moves since in UCI notation."""
    replay = board.root()
    fen = replay.fen()
    if replay.status() & chess.STATUS_INVALID_CASTLING_RIGHTS:
        raise InputError("the castling rights do not fit the board. Chess960 is not supported.")
    if not all(board.move_stack):
        raise InputError("an opening cannot have a null move.")
    # People may play on after a draw that they could claim, but here it ends the game.
    for move in board.move_stack:
        if _is_drawn_by_claim(replay):
            break
        replay.push(move)
    if _is_drawn_by_claim(replay) or replay.is_game_over():
        if not replay.move_stack:
            raise InputError("this game is over. Take it out.")
        raise InputError(
            f"this game is over after {len(replay.move_stack)} plies. Take it out, or cut it short "
            "with --opening-plies."
        )
    return None if fen == START else fen, tuple(move.uci() for move in board.move_stack)


def algebraic(fen: str, moves: Iterable[str]) -> list[str]:
    """Convert legal UCI moves to numbered SAN, as PGN writes them: `1. e4`, `e5`, `2. Nf3`."""
    board, written = chess.Board(fen), list[str]()
    for move in moves:
        dots = ". " if board.turn else "... "
        number = f"{board.fullmove_number}{dots}" if board.turn or not written else ""
        written.append(number + board.san_and_push(chess.Move.from_uci(move)))
    return written


def as_pgn(tags: Mapping[str, str], moves: Iterable[str], ending: str | None) -> str:
    """Return one game as PGN, from the output of `algebraic`. `tags` must include Result."""
    head = "".join(f'[{tag} "{_escaped(value)}"]\n' for tag, value in tags.items())
    comment = [f"{{{ending.translate(_NO_BRACKETS)}}}"] if ending else []
    text = " ".join([*moves, *comment, tags["Result"]])
    return f"{head}\n{textwrap.fill(text, 79, break_on_hyphens=False)}\n\n"


def _escaped(value: str) -> str:
    return " ".join(value.splitlines()).replace("\\", "\\\\").replace('"', '\\"')


def _full_fen(written: str) -> str:
    """Return a FEN or an EPD record as a FEN that python-chess reads as `read_fen` does."""
    fields = (found[0] if (found := _FEN.match(written)) else written.partition(";")[0]).split()
    if len(fields) > 1:
        counters = dict(re.findall(r"\b(hmvc|fmvn)\s+(\d+)", written))
        fields += ["-", "-", counters.get("hmvc", "0"), counters.get("fmvn", "1")][
            len(fields) - 2 :
        ]
        fields[0] = fields[0].replace("~", "")  # which marks a promoted piece
    read_fen(" ".join(fields))  # only to validate it: its messages are the clearest
    fields[2] = "".join(sorted(set(fields[2])))
    return " ".join(fields)


def _is_drawn_by_claim(board: chess.Board) -> bool:
    return board.is_fifty_moves() or board.is_repetition()


class _MainLineBuilder(chess.pgn.GameBuilder[chess.pgn.Game]):
    def begin_variation(self) -> chess.pgn.SkipType:  # type: ignore[override]
        return chess.pgn.SKIP

    def end_variation(self) -> None:
        pass

    def handle_error(self, error: Exception) -> None:
        raise InputError(f"cannot play this game: {str(error)[:200]}.")
