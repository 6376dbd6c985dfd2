"""Cutting a PGN file into games, without reading their moves.

python-chess can skip moves too, but takes far longer, knows no line numbers, and lets a Result tag
differ from the end of the moves.
"""

import re
from collections.abc import Iterator

from sparring.league.reading.text import TextFile

TAGS = ("white", "black", "result", "round", "fen")


def _any(part: str) -> str:
    """As often as it comes, never to be given back. Before Python 3.11.5, `(...)*+` is broken."""
    return f"(?>(?:{part})*)"


# Each part takes its common case in one run of characters. Some programs leave quotes unescaped.
_VALUE = r'[^"\\\n]*+' + _any(r'(?:\\.|"(?![ \t]*\]))[^"\\\n]*+')
_BRACES = r"\{[^}\n]*+" + _any(r'\n(?!\[\w+ ")[^}\n]*+') + r"\}"
_COMMENT = rf"{_BRACES}|;[^\n]*+|%(?<![^\n]%)[^\n]*+"
_GAP = r"\s*+" + _any(rf"(?:{_COMMENT})\s*+")
_DASH = r"[-:\N{EN DASH}]"
_ENDING = rf"(?<![\w-])(?:1{_DASH}0|0{_DASH}1|1/2{_DASH}1/2|½{_DASH}½|\*)(?![\w-])"
_PLAIN = r"[^\[{;%*01½]*+"
_MOVES = _PLAIN + _any(f"(?:{_COMMENT}|(?!{_ENDING})[%*01½]){_PLAIN}")
# Each of TAGS matches only once, since in a file without moves its next use is the next game's.
# `(?(N)...)` asks whether group N has matched, and they are numbered from 2, after `game`.
_OURS = "|".join(
    rf'[{tag[0]}{tag[0].upper()}](?i:{tag[1:]})[ \t]++"(?({group})(?!)|(?P<{tag}>{_VALUE}))"'
    for group, tag in enumerate(TAGS, 2)
)
_OTHER = rf'(?!(?i:{"|".join(TAGS)})[ \t])\w++[ \t]++"{_VALUE}"'
_TAG = rf"\[[ \t]*+(?:{_OURS}|{_OTHER})[ \t]*+\]"
_SHORTCUT = _any(r'\[[AC-EG-QS-VX-Z]\w*+ "[^"\n]*+"\]\n(?=\[)')  # tidy tags that cannot be ours
_GAME = re.compile(rf"{_GAP}(?P<game>(?:{_SHORTCUT}{_TAG}{_GAP})*{_MOVES}(?P<ending>{_ENDING})?)")


def split_games(file: TextFile) -> Iterator[re.Match[str]]:
    """Each match has the groups `game`, `ending` and TAGS. Stray text counts as a game."""
    for match in _GAME.finditer(file.text):
        start, end = match.span("game")
        if start < end:
            yield match
        elif end < len(file.text):
            problem = (
                "this comment never ends. Close it with }."
                if file.text[end] == "{"
                else 'cannot read this tag. Write it as [Name "value"].'
            )
            raise file.refusal(file.line_of(end), problem)


def unescaped(value: str) -> str:
    return re.sub(r'\\([\\"])', r"\1", value)
