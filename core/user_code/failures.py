"""Counting the games in which a user's code failed, and logging each cause once."""

import logging
import re
from collections import Counter
from collections.abc import Iterable

# What follows the exception's type often has numbers in it that differ from game to game.
_MESSAGE = re.compile(r"(: | returned ).*?(?=( \([^()]*, line \d+\))?\.$)")

log = logging.getLogger(__name__)


class FailureLog:
    """A count of failures, grouped by the code, exception type and line that caused them."""

    def __init__(self, consequence: str) -> None:
        """Start an empty log. `consequence` is a sentence to log after each new cause."""
        self.counts: Counter[str] = Counter()
        """The number of failures in each group, keyed by the group's first message."""
        self._consequence = consequence
        self._first_messages: dict[str, str] = {}

    def add(self, causes: Iterable[str]) -> None:
        """Count these failures, and log a warning for the first one of each group."""
        for cause in causes:
            first = self._first_messages.setdefault(_MESSAGE.sub("", cause), cause)
            if not self.counts[first]:
                log.warning("%s %s", cause, self._consequence)
            self.counts[first] += 1

    def notes(self, label: str) -> list[str]:
        """Return a sentence for each cause, which begins with `label` and the count."""
        return [f"{label}: {count:,}. {cause}" for cause, count in self.counts.most_common()]
