"""Reading one PGN or CSV file of results, and skipping the games that cannot be rated.

A million games have few different names and results, so each spelling is worked out only once.
"""

import functools
import reprlib
from collections.abc import Callable, Iterator

from sparring.core.errors import InputError
from sparring.core.text import TextFile
from sparring.league.reading import pgn, pgn_results, spelling
from sparring.league.reading.csv_results import CsvResults
from sparring.league.reading.skipped import Reason, Skip, Skipped
from sparring.league.reading.spelling import Row

# A result that is often unreadable is a notation that we lack, and to skip it would bias the rest.
MAX_UNREADABLE_SHARE = 0.1
MAX_NAMES_SHOWN = 30


class ResultsFile:
    """A reader of one file, which refuses it if too many of its games must be skipped."""

    def __init__(self, file: TextFile, strict: bool, spellings: dict[str, str]) -> None:
        """Prepare to read. `spellings` has each plain name's first spelling in any file so far."""
        self._spellings = spellings
        self.skipped = Skipped()
        self._file, self._strict, self._is_pgn = file, strict, file.is_pgn
        self._names: dict[str, None] = {}  # in the order of their first games

    def read(self, add: Callable[[str, str, int, str | None], None]) -> None:
        """Call `add` with White, Black, the result and the opening of each game that is rated."""
        player_of, result_of = functools.cache(self._player), functools.cache(self._result)
        rated = 0
        for first, second, written, opening, location, _ in self._rows():
            white, black, result = player_of(first), player_of(second), result_of(written)
            if type(white) is str and type(black) is str and type(result) is int and white != black:
                rated += 1
                try:
                    add(white, black, result, opening)
                except InputError as problem:
                    raise self._file.error_at(self._line(location), problem) from None
            else:
                self._skip(_main_cause(white, black, result), location)
        self._refuse_if_too_many_skipped(rated)

    def notes(self) -> Iterator[str]:
        """Yield the notes on the file's encoding, and on players whose names look like byes."""
        if not self._file.is_unicode:
            yield self._file.encoding_note(self._names_with_new_letters()[:MAX_NAMES_SHOWN])
        for name in filter(spelling.may_be_bye, self._names):
            yield (
                f"{name} is rated as a player, having moved or won. If the name stands for a bye "
                f"in {self._file.path}, replace it with a question mark."
            )

    def _rows(self) -> Iterator[Row]:
        return pgn_results.read_rows(self._file) if self._is_pgn else iter(CsvResults(self._file))

    def _line(self, location: int) -> int:
        return self._file.line_of(location) if self._is_pgn else location

    def _name(self, written: str) -> str | Skip:
        return spelling.read_name(
            (pgn.unescaped if self._is_pgn else spelling.unescape_formula)(written)
        )

    def _player(self, written: str) -> str | Skip:
        name = self._name(written)
        if isinstance(name, Skip):
            return name
        if spelling.may_be_bye(name) and name not in self._people_called_bye:
            problem = f"{name!r} is taken for a bye. If it is a person, write the full name."
            return Skip(Reason.BYE, problem)
        return self._known(name)

    def _known(self, name: str) -> str:
        """Return the first spelling of the name in any file."""
        name = self._spellings.setdefault(spelling.plain_name(name), name)
        self._names[name] = None
        return name

    def _result(self, written: str | Skip) -> int | Skip:
        if isinstance(written, Skip):
            return written
        if spelling.plain_result(written) in spelling.BARE and not self._has_half_points:
            return Skip(
                Reason.UNREADABLE,
                f"the result {reprlib.repr(written.strip())} is ambiguous in a file without a 0.5, "
                f"where 0 could be a draw. {spelling.HOW_TO_WRITE}",
            )
        return spelling.read_result(written)

    @functools.cached_property
    def _has_half_points(self) -> bool:
        plain = functools.cache(spelling.plain_result)
        results = (row[2] for row in self._rows())
        return any(isinstance(each, str) and plain(each) in spelling.HALVES for each in results)

    @functools.cached_property
    def _people_called_bye(self) -> set[str]:
        """The names like Bye that made a move or won a game, which no bye does.

        A bye without a point is written as a win for Black, so there only "Bye" itself counts.
        """
        name_of, result_of = functools.cache(self._name), functools.cache(self._result)
        active = set()
        for first, second, written, _, _, moved in self._rows():
            result = result_of(written)
            if moved or result == 1:
                active.add(name_of(first))
            if moved or (result == -1 and name_of(second) == "Bye"):
                active.add(name_of(second))
        return {name for name in active if isinstance(name, str) and spelling.may_be_bye(name)}

    def _skip(self, skip: Skip, location: int) -> None:
        if self._strict:
            problem = f"{skip.problem} Without --strict, such a game is skipped."
            raise self._file.error_at(self._line(location), problem)
        if skip.reason not in self.skipped.first:
            first = self._file.error_at(self._line(location), skip.problem)
            self.skipped.first[skip.reason] = str(first)
        self.skipped.counts[skip.reason] += 1

    def _refuse_if_too_many_skipped(self, rated: int) -> None:
        """Raise InputError if too large a share of the finished games was skipped.

        Unfinished games are not counted, since an event in progress is full of them.
        """
        counts = self.skipped.counts.copy()
        del counts[Reason.UNFINISHED]
        finished = rated + counts.total()
        if counts.total() > rated:
            reason, count = counts.most_common(1)[0][0], counts.total()
        elif (count := counts[Reason.UNREADABLE]) > max(1, MAX_UNREADABLE_SHARE * finished):
            reason = Reason.UNREADABLE
        else:
            return
        raise InputError(
            f"{self.skipped.first[reason]} Too many games would be skipped: {count:,} of "
            f"{finished:,}. Correct them, or take them out."
        )

    def _names_with_new_letters(self) -> list[str]:
        """Return a few names that between them show every letter beyond ASCII."""
        names, seen = [], set[str]()
        for name in self._names:
            if letters := {c for c in name if not c.isascii() or c == "\\"} - seen:
                names.append(name)
                seen |= letters
        return names


def _main_cause(white: str | Skip, black: str | Skip, result: int | Skip) -> Skip:
    """Return why a game is skipped. The result comes first, unless it is only hard to read."""
    causes = [part for part in (result, white, black) if isinstance(part, Skip)]
    if not causes:
        return Skip(Reason.SELF_PLAY, f"{white!r} plays itself. Give each side its own name.")
    vague = (Reason.UNREADABLE, Reason.ADJUSTED)  # a bye is often scored as 1 or as 1/2-0
    return next((cause for cause in causes if cause.reason not in vague), causes[-1])
