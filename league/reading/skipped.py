"""Counting the games of a results file that cannot be rated, by reason."""

from collections import Counter
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple


class Reason(Enum):
    """Why a game is skipped. The value names such a game, with `{}` for the plural's s."""

    BYE = "bye{}"
    FORFEIT = "forfeit{}"
    DOUBLE_FORFEIT = "double forfeit{}"
    ADJUSTED = "game{} with an adjusted score"
    UNKNOWN_PLAYER = "game{} with an unknown player"
    SELF_PLAY = "game{} of a player against itself"
    UNREADABLE = "game{} with an unreadable result"
    CONTRADICTION = "game{} with two results"
    MALFORMED = "malformed game{}"
    UNFINISHED = "unfinished game{}"


class Skip(NamedTuple):
    """The reason to skip one game."""

    reason: Reason
    problem: str
    """What is wrong with this game, worded to follow its line number."""


class Skipped:
    """The number of skipped games for each reason, and a description of the first."""

    def __init__(self) -> None:
        self.counts = Counter[Reason]()
        self.first: dict[Reason, str] = {}

    def update(self, later: "Skipped") -> None:
        self.counts += later.counts
        self.first = later.first | self.first

    def notes(self) -> Iterator[str]:
        for reason in Reason:
            if (count := self.counts[reason]) == 1:
                yield f"1 {reason.value.format('')} was skipped, at {self.first[reason]}"
            elif count:
                games = f"{count:,} {reason.value.format('s')}"
                yield f"{games} were skipped, the first at {self.first[reason]}"
