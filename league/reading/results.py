"""Collecting results by players' names, from Python or from PGN and CSV files."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sparring.core.errors import InputError
from sparring.core.text import TextFile
from sparring.league.limits import MAX_GAMES, MAX_RATED
from sparring.league.ratings.tally import Tally
from sparring.league.reading.csv_places import PlacesFile
from sparring.league.reading.csv_results import find_header
from sparring.league.reading.placings import Placings
from sparring.league.reading.results_file import ResultsFile
from sparring.league.reading.skipped import Reason, Skipped

NO_ROUND = ("?", "-")  # PGN's "unknown" and "not applicable"


class Results:
    """The games to rate, from any number of sources, with notes on those that were skipped."""

    def __init__(self) -> None:
        self._players: defaultdict[str, int] = defaultdict(self._next_player)
        self._games = array("q")
        self._count = 0
        self.placings = Placings()
        """The games of files that have a row for each player."""
        self._skipped = Skipped()
        self._spellings: dict[str, str] = {}
        self._file_notes: list[str] = []

    @property
    def names(self) -> list[str]:
        return list(self._players)

    @property
    def unfinished(self) -> int:
        return self._skipped.counts[Reason.UNFINISHED]

    def add(self, first: str, second: str, result: int, opening: str | None = None) -> None:
        """Add a game. Two with the same `opening` and the seats swapped make a round."""
        number = self._count = self._count + 1
        if number > MAX_GAMES:
            raise InputError(f"this is past the limit of {MAX_GAMES:,} games.")
        if opening and opening not in NO_ROUND:
            number = hash(opening.partition(".")[0])  # games 3.1 and 3.2 are both of round 3
        self._games.fromlist([self._players[first], self._players[second], result, number])

    def read(self, path: Path, strict: bool = False, encoding: str | None = None) -> None:
        """Add the games of a PGN or CSV file."""
        text = TextFile.read(path, encoding)
        if text.is_pgn or (header := find_header(text)).has_pairs:
            file = ResultsFile(text, strict, self._spellings)
            file.read(self.add)
            if not text.is_pgn and "white_return" in header.titles:
                self._file_notes.append(
                    f"These ratings go only by who won. The returns in {path} may rank the players "
                    "otherwise, as their tournament's report does."
                )
        else:
            file = PlacesFile(text, header, strict, self._spellings)
            for names, places, scores, number, line in file.games():
                try:
                    players = [self._players[name] for name in names]
                    self.placings.add(players, places, scores, number and (path, number))
                except InputError as problem:
                    raise text.error_at(line, problem) from None
        self._skipped.update(file.skipped)
        self._file_notes += file.notes()

    @property
    def has_pairs(self) -> bool:
        """Whether any game was given by its two players and its result."""
        return self._count > 0

    def tally(self) -> Tally:
        """Return the counts of all the games, paired into rounds by their openings."""
        first, second, results, openings = np.frombuffer(self._games, np.int64).reshape(-1, 4).T
        openings = np.unique(openings, return_inverse=True)[1]
        # An opening may come round again. Its nth game each way round then pair up.
        keys = (first * MAX_RATED + second) * MAX_GAMES + openings
        order = keys.argsort(kind="stable")
        repeats = np.empty_like(keys)
        repeats[order] = np.arange(len(keys)) - keys[order].searchsorted(keys[order])
        rounds = np.unique(openings * MAX_GAMES + repeats, return_inverse=True)[1]
        return Tally.of(first, second, results, rounds)

    def notes(self) -> Iterator[str]:
        """Yield the notes on encodings, byes, skipped games and names that differ only in case."""
        yield from self._file_notes
        yield from self._skipped.notes()
        spellings = defaultdict(list)
        for name in self._players:
            spellings[str(name).casefold()].append(name)
        if twins := [names for names in spellings.values() if len(names) > 1]:
            more = f", as are {len(twins) - 1:,} more such pairs" if twins[1:] else ""
            yield f"{twins[0][0]} and {twins[0][1]} differ only in case, and are rated apart{more}."

    def _next_player(self) -> int:
        if len(self._players) >= MAX_RATED:
            raise InputError(f"this is past the limit of {MAX_RATED:,} players.")
        return len(self._players)
