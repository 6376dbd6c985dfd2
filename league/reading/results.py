"""Results by players' names, from Python or from PGN and CSV files.

A million games have few different names and results, so each spelling is worked out only once.
"""

import functools
from array import array
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sparring.envs.errors import InputError
from sparring.league.limits import MAX_GAMES, MAX_RATED
from sparring.league.ratings.tally import Tally
from sparring.league.reading import pgn, spelling
from sparring.league.reading.spelling import UNFINISHED, read_name, read_result
from sparring.league.reading.table import Table
from sparring.league.reading.text import TextFile

NO_ROUND = ("?", "-")  # PGN's "unknown" and "not applicable"


class Results:
    def __init__(self) -> None:
        self.unfinished = 0
        self._players: dict[str, int] = {}
        self._games = array("q")
        self._count = 0

    @property
    def names(self) -> list[str]:
        return list(self._players)

    def player(self, name: str) -> int:
        """The number of that name."""
        if self._players.setdefault(name, len(self._players)) >= MAX_RATED:
            raise InputError(f"this is past the limit of {MAX_RATED:,} players.")
        return self._players[name]

    def add(self, first: int, second: int, result: int, opening: str | None = None) -> None:
        """Two games with the same `opening` and the seats swapped make a round."""
        if first == second:
            raise InputError(f"{self.names[first]!r} plays itself. Give each side its own name.")
        number = self._count = self._count + 1
        if number > MAX_GAMES:
            raise InputError(f"this is past the limit of {MAX_GAMES:,} games.")
        if opening and opening not in NO_ROUND:
            number = hash(opening.partition(".")[0])  # games 3.1 and 3.2 are both of round 3
        self._games.fromlist([first, second, result, number])

    def read(self, path: Path) -> None:
        file = TextFile.read(path)
        if file.is_pgn:
            self._read_pgn(file)
        else:
            self._read_csv(file)

    def tally(self) -> Tally:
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
        if self.unfinished:
            games = "game was" if self.unfinished == 1 else "games were"
            yield f"{self.unfinished:,} unfinished {games} skipped."
        spellings = defaultdict(list)
        for name in self._players:
            spellings[str(name).casefold()].append(name)
        if twins := [names for names in spellings.values() if len(names) > 1]:
            more = f", as are {len(twins) - 1:,} more such pairs" if twins[1:] else ""
            yield f"{twins[0][0]} and {twins[0][1]} differ only in case, and are rated apart{more}."

    def _read_pgn(self, file: TextFile) -> None:
        player = functools.cache(lambda tag: self.player(read_name(pgn.unescaped(tag or ""))))
        result_of = functools.cache(_pgn_result)
        for game in pgn.split_games(file):
            _, white, black, tag, number, fen, ending = game.groups()
            try:
                if (result := result_of(tag, ending)) != UNFINISHED:
                    self.add(player(white), player(black), result, fen or number)
                elif tag or white or black:  # or it is only stray text
                    self.unfinished += 1
            except InputError as problem:
                raise file.refusal(file.line_of(game.start("game")), problem) from None

    def _read_csv(self, file: TextFile) -> None:
        player = functools.cache(lambda cell: self.player(read_name(spelling.unguarded(cell))))
        results: dict[str, int] = {}
        first_lines: dict[str, int] = {}  # of each plain spelling
        table = Table(file, ("white", "black", "result"), "round")
        for white, black, written, number, line in table:
            try:
                if written not in results:
                    results[written] = read_result(written)
                    first_lines.setdefault(spelling.plain_result(written), line)
                if results[written] == UNFINISHED:
                    self.unfinished += 1
                else:
                    self.add(player(white), player(black), results[written], number.strip())
            except InputError as problem:
                raise file.refusal(line, problem) from None
        bare = next((plain for plain in first_lines if plain in spelling.BARE), None)
        if bare and first_lines.keys().isdisjoint(spelling.HALVES):
            raise file.refusal(
                first_lines[bare],
                f"the result {bare} is ambiguous in a file without a 0.5, where 0 could be a "
                "draw. Write 1-0, 0-1 or 1/2-1/2.",
            )


def _pgn_result(tag: str | None, ending: str | None) -> int:
    """A tag that says unfinished is believed, whatever the moves end in."""
    result = read_result(tag or ending or "")
    if tag and spelling.plain_result(tag) in spelling.BARE:
        raise InputError(f"the result {tag} is ambiguous. Write 1-0, 0-1 or 1/2-1/2.")
    if ending and result not in (UNFINISHED, read_result(ending)):
        raise InputError(f"the Result tag is {tag!r}, but the moves end in {ending!r}. Mend one.")
    return result
