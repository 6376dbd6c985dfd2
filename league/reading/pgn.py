"""Cutting a PGN file into games, without reading their moves.

python-chess can skip moves too, but takes far longer, knows no line numbers, and lets a Result tag
differ from the end of the moves.
"""

import re
from collections.abc import Iterator

from sparring.league.reading.text import TextFile

TAGS = ("white", "black", "result", "round", "fen")

_VALUE = r'(?:[^"\\\n]++|\\.|"(?![ \t]*\]))*+'  # some programs leave quotes unescaped
_COMMENT = r'\{(?:[^}\n]++|\n(?!\[\w+ "))*+\}|;[^\n]*+|(?<![^\n])%[^\n]*+'
_GAP = rf"(?:\s++|{_COMMENT})*+"
_ENDING = r"1-0|0-1|1/2-1/2|½-½|\*"
_MOVES = rf"(?:[^\[{{;%*01½]++|{_COMMENT}|(?!{_ENDING})[%01½])*+"
# Each of TAGS matches only once, since in a file without moves its next use is the next game's.
# `(?(N)...)` asks whether group N has matched, and they are numbered from 2, after `game`.
_OURS = "|".join(
    rf'(?i:{tag})[ \t]+"(?({group})(?!)|(?P<{tag}>{_VALUE}))"' for group, tag in enumerate(TAGS, 2)
)
_OTHER = rf'(?!(?i:{"|".join(TAGS)})[ \t])\w+[ \t]+"{_VALUE}"'
_TAG = rf"\[[ \t]*(?:{_OURS}|{_OTHER})[ \t]*\]"
_GAME = re.compile(rf"{_GAP}(?P<game>(?:{_TAG}{_GAP})*{_MOVES}(?P<ending>{_ENDING})?)")


def split_games(file: TextFile) -> Iterator[re.Match[str]]:
    """Each match has the groups `game`, `ending` and TAGS. Stray text counts as a game."""
    offset = 0
    while (match := _GAME.match(file.text, offset)) and match.end() > match.start("game"):
        yield match
        offset = match.end()
    assert match is not None
    if match.end() < len(file.text):
        problem = (
            "this comment never ends. Close it with }."
            if file.text[match.end()] == "{"
            else 'cannot read this tag. Write it as [Name "value"].'
        )
        raise file.refusal(file.line_of(match.end()), problem)


def unescaped(value: str) -> str:
    return re.sub(r'\\([\\"])', r"\1", value) if "\\" in value else value
