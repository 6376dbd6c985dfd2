"""Splitting a PGN file into games with regular expressions, without parsing their moves.

python-chess's `read_headers` skips moves too, but on 30,000 games it takes 3 times the CPU time of
this grammar at 80 plies a game (0.89 s against 0.29 s), and 5 times at 10 plies. It also knows no
line numbers, and lets a Result tag differ from the end of the moves.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from sparring.core.text import TextFile

TAGS = {"white": "White", "black": "Black", "result": "Result", "round": "Round", "fen": "FEN"}


class Fields(NamedTuple):
    """The parts of a game. A tag that is absent is None."""

    text: str
    white: str | None
    black: str | None
    result: str | None
    round: str | None
    fen: str | None
    moves: str
    ending: str | None
    """The game termination marker, such as 1-0."""
    problem: str | None
    """Why the game cannot be read, if it cannot."""


def _any(part: str) -> str:
    """Return a pattern that repeats `part` possessively. Before Python 3.11.5, `*+` is broken."""
    return f"(?>(?:{part})*)"


# Each part takes its common case in one run of characters. Some programs leave quotes unescaped.
_VALUE = r'[^"\\\n]*+' + _any(r'(?:\\.|"(?![ \t]*+\]))[^"\\\n]*+')
_BRACES = r"\{[^}\n]*+" + _any(r'\n(?!\[\w+ ")[^}\n]*+') + r"\}"
COMMENT = rf"{_BRACES}|;[^\n]*+|%(?<![^\n]%)[^\n]*+"
_GAP = r"\s*+" + _any(rf"(?:{COMMENT})\s*+")
_DASH = r"[-:\N{EN DASH}]"
_ENDING = rf"(?<![\w-])(?:1{_DASH}0|0{_DASH}1|1/2{_DASH}1/2|½{_DASH}½|\*)(?![\w-])"
_PLAIN = r"[^\[{;%*01½]*+"
_MOVES = _PLAIN + _any(f"(?:{COMMENT}|(?!{_ENDING})[%*01½]){_PLAIN}")
_SPACE = r"[ \t\xa0]"
# Each of TAGS matches only once, since in a file without moves its next use is the next game's.
# `(?(N)...)` asks whether group N has matched, and they are numbered from 2, after `text`.
_WANTED_TAG = "|".join(
    rf'[{tag[0]}{tag[0].upper()}](?i:{tag[1:]}){_SPACE}++"(?({group})(?!)|(?P<{tag}>{_VALUE}))"'
    for group, tag in enumerate(TAGS, 2)
)
_OTHER_TAG = rf'(?!(?i:{"|".join(TAGS)})\s)\w++{_SPACE}++"{_VALUE}"'
_TAG = rf"\[[ \t]*+(?:{_WANTED_TAG}|{_OTHER_TAG})[ \t]*+\]"
_ANY_TAG = rf'\[[ \t]*+\w++{_SPACE}++"{_VALUE}"[ \t]*+\]'
_SHORTCUT = _any(r'\[[AC-EG-QS-VX-Z]\w*+ "[^"\n]*+"\]\n(?=\[)')  # tidy tags that are not in TAGS
# A bad tag or an open comment takes along any more lines of tags, and then all up to the next tag.
_MALFORMED = (
    rf"(?!{_ANY_TAG})(?:\{{.*+|\[.*+"
    + _any(r"(?<![01*½])\n[ \t]*+\[.*+")
    + ")"
    + _any(r'\n(?![ \t]*+\[\w+ ").*+')
)
_GAME = re.compile(
    rf"{_GAP}(?P<text>(?:{_SHORTCUT}{_TAG}{_GAP})*(?P<moves>{_MOVES})"
    rf"(?:(?P<ending>{_ENDING})|(?P<problem>{_MALFORMED}))?)"
)


def split_games(file: TextFile) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """Yield each game's offset and `Fields`, the latter as a plain tuple for speed.

    Stray text counts as a game. The offset of a malformed game is that of its syntax error.
    """
    pending: tuple[int, Fields] | None = (
        None  # tags without moves, which the next match may continue
    )
    for match in _GAME.finditer(file.text):
        if match["ending"] and not pending:
            yield match.start("text"), match.groups()
            continue
        start, game = match.start("text"), Fields(*match.groups())
        if game.problem:
            start, game = match.start("problem"), game._replace(problem=_syntax_error(file, match))
        elif pending and _is_one_game(pending[1], game):
            start, game, pending = pending[0], _joined(pending[1], game), None
        if pending:
            yield pending
            pending = None
        if game.moves or game.ending or match["problem"]:
            yield start, game
        elif game.text:
            pending = start, game


def unescaped(value: str) -> str:
    """Return a tag's value without PGN's backslash escapes."""
    return re.sub(r'\\([\\"])', r"\1", value)


def _syntax_error(file: TextFile, match: re.Match[str]) -> str:
    """Describe a game's syntax error, or refuse the file if that runs into another game."""
    problem = (
        "this comment never ends. Close it with }."
        if match["problem"].startswith("{")
        else 'cannot read this tag. Write it as [Name "value"].'
    )
    if len(re.findall(r"\[\s*+White\s", match["text"], re.IGNORECASE)) > 1:
        raise file.error_at(file.line_of(match.start("problem")), problem)
    return problem


def _is_one_game(head: Fields, rest: Fields) -> bool:
    """Return whether it was a tag given twice that ended `head`, and not the next game."""
    names = [name is not None for name in (head.white, head.black, rest.white, rest.black)]
    if not rest.text or all(names) or len(head.text) > 10_000 or re.search(r"\n\s*\n", head.text):
        return False
    return any(names) or bool(rest.moves)


def _joined(head: Fields, rest: Fields) -> Fields:
    """Return the game that has the tags of both, with a problem if they disagree."""
    game = rest._replace(text=head.text + rest.text, problem=head.problem)
    for field, tag in TAGS.items():
        first, second = getattr(head, field), getattr(rest, field)
        if second is None:
            game = game._replace(**{field: first})
        elif first not in (None, second):
            game = game._replace(problem=f"this game has two {tag} tags that differ. Keep one.")
    return game
