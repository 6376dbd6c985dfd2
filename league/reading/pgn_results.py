"""Reading the players and the result of each game in a PGN file."""

import functools
import re
import reprlib
from collections.abc import Iterator

from sparring.core.text import TextFile
from sparring.league.reading import pgn
from sparring.league.reading.skipped import Reason, Skip
from sparring.league.reading.spelling import Row, read_result

_COMMENT = re.compile(pgn.COMMENT)
_UNPLAYED = re.compile(r'\[Termination "((?i:bye|forfeit|default|walkover|unplayed|no.?show))"')
# The other spellings of a result that could not be a move, a move number or an evaluation.
_SCORE = r"(?:1/2|½|=|[01](?:[.,][05]0?)?)"
_TRAILING_RESULT = re.compile(
    rf"(?<!\S)(?!(?:1\.)?0\W0$)(?:{_SCORE} ?[^\w\s./] ?{_SCORE}|1/2|½|draw|(?:white|black) wins)$",
    re.IGNORECASE,
)


def read_rows(file: TextFile) -> Iterator[Row]:
    """Yield a row for each game, whose location is its offset in the text."""
    reconcile, has_unplayed = functools.cache(_reconciled_result), _UNPLAYED.search(file.text)
    for start, fields in pgn.split_games(file):
        text, white, black, tag, number, fen, moves, ending, problem = fields
        if problem:
            yield "", "", Skip(Reason.MALFORMED, problem), "", start, False
        elif white or black or tag or ending not in (None, "*"):  # or it is only stray text
            result = reconcile(tag, ending or _trailing_result(moves))
            if has_unplayed and not moves and (termination := _UNPLAYED.search(text)):
                result = termination[1]
            yield white or "", black or "", result, fen or number, start, moves != ""


def _reconciled_result(tag: str | None, ending: str | None) -> str | Skip:
    """Return the game's result as written. A tag that says it has none is believed."""
    if not tag or not ending:
        return tag or ending or ""
    result = read_result(tag)
    if isinstance(result, Skip):
        return tag
    if result != read_result(ending):
        problem = f"the Result tag is {reprlib.repr(tag)}, but the moves end in {ending!r}."
        return Skip(Reason.CONTRADICTION, f"{problem} Correct one.")
    return ending


def _trailing_result(moves: str) -> str | None:
    """Return the result that ends these moves, if they end in one."""
    if not moves:
        return None
    found = _TRAILING_RESULT.search(" ".join(_COMMENT.sub(" ", moves).rsplit(maxsplit=3)[-3:]))
    return found[0] if found else None
