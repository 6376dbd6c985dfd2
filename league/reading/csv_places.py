"""Reading a CSV file with a row for each player of each game, and its place or its score."""

import csv
import functools
import itertools
import math
import re
import reprlib
from collections.abc import Iterator
from typing import NamedTuple

from sparring.core.text import TextFile
from sparring.league.reading import spelling
from sparring.league.reading.csv_results import Header, lines_of, title_of
from sparring.league.reading.results_file import ResultsFile
from sparring.league.reading.skipped import Reason, Skip

COLUMNS = ("game", "player", "place", "score", "round", "seat")
MAX_SEATS = 100
PLACE = re.compile(r"(?:t|=|#)?-?\s*(\d+)(?:\.0*|st|nd|rd|th|=)?", re.I)  # as in 2., 2nd, =2 and T2
THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


class Seat(NamedTuple):
    """One row of the file."""

    player: str | Skip
    place: float | Skip
    """A number that is higher for a better place."""
    score: float | Skip | None
    line: int


class PlacedGame(NamedTuple):
    players: list[str]
    places: list[float]
    """Numbers that are higher for a better place."""
    scores: list[float] | None
    round: str | None
    line: int


class PlacesFile(ResultsFile):
    """A reader of one such file. A game with one bad row is skipped whole."""

    def __init__(
        self, file: TextFile, header: Header, strict: bool, spellings: dict[str, str]
    ) -> None:
        super().__init__(file, strict, spellings)
        self._header, self._columns = (
            header,
            {c: header.titles.index(c) for c in COLUMNS if c in header.titles},
        )
        for name in self._columns:
            if header.titles.count(name) > 1:
                raise file.error_at(header.line, f"there are two {name} columns. Keep one.")

    def games(self) -> Iterator[PlacedGame]:
        """Yield each game that can be rated. Its rows need not be next to each other."""
        tables: dict[str, list[Seat]] = {}
        rounds: dict[str, str | None] = {}
        player_of = functools.cache(self._entrant)
        for cells, is_whole, line in self._cells():
            if not (game := cells["game"].strip()):
                raise self._file.error_at(line, "this row names no game. Fill in every row.")
            place, score = _place_and_score(cells)
            if not is_whole:
                place = Skip(Reason.MALFORMED, "this row has more cells than the header.")
            tables.setdefault(game, []).append(Seat(player_of(cells["player"]), place, score, line))
            rounds.setdefault(game, cells.get("round", "").strip() or None)
        rated = 0
        for game, seats in tables.items():
            if problem := self._problem(seats):
                self._skip(*problem)
                continue
            rated += 1
            players, places, scores, lines = map(list, zip(*seats, strict=True))
            yield PlacedGame(
                players,
                places,
                scores if "score" in self._columns else None,
                rounds[game],
                lines[0],
            )
        self._refuse_if_too_many_skipped(rated)

    def _cells(self) -> Iterator[tuple[dict[str, str], bool, int]]:
        """Yield each row's cells by column, whether it fits the header, and its line."""
        header, line = self._header, self._header.line
        lines = itertools.islice(lines_of(self._file), header.line, None)
        reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
        try:
            for row in reader:
                start, line = line + 1, header.line + reader.line_num
                cells = {c: row[n] if n < len(row) else "" for c, n in self._columns.items()}
                if line > start and any("\n" in c.strip() and header.separator in c for c in row):
                    raise self._file.error_at(
                        start, "a quote opens here, and swallows rows. Close it."
                    )
                if set(self._columns) <= set(titles := list(map(title_of, row))):
                    if any(titles[index] != name for name, index in self._columns.items()):
                        raise self._file.error_at(
                            start, "the columns change order here. Split the file."
                        )
                elif any(cell.strip() for cell in cells.values()):
                    yield cells, not "".join(row[len(header.titles) :]).strip(), start
        except csv.Error as error:
            raise self._file.error_at(line + 1, f"{error}. Check the quotes from here.") from None

    def _entrant(self, written: str) -> str | Skip:
        if isinstance(name := self._name(written), Skip):
            is_blank = name.reason == Reason.UNKNOWN_PLAYER
            return name._replace(problem="this row names no player.") if is_blank else name
        return self._known(name)

    def _problem(self, seats: list[Seat]) -> tuple[Skip, int] | None:
        """Return why the game cannot be rated and the line that shows it, or None if it can."""
        for *cells, line in seats:
            if skips := [cell for cell in cells if isinstance(cell, Skip)]:
                return skips[0], line
        names, line = {seat.player for seat in seats}, seats[-1].line
        if len(seats) == 1:
            return Skip(Reason.MALFORMED, "this game has only one player."), line
        if len(names) == 1 or (len(names) < len(seats) and "seat" not in self._columns):
            problem = (
                "a player is in this game twice. Give each game its own id, or add a seat column."
            )
            return Skip(Reason.SELF_PLAY, problem), line
        if len(seats) > MAX_SEATS:
            raise self._file.error_at(line, f"this game is past the limit of {MAX_SEATS} players.")
        return None


def _place_and_score(cells: dict[str, str]) -> tuple[float | Skip, float | Skip | None]:
    score = _number(cells["score"], "score") if "score" in cells else None
    if "place" not in cells:
        assert score is not None
        return score, score
    plain = spelling.unescape_formula(cells["place"].strip())
    place = _number(found[1] if (found := PLACE.fullmatch(plain)) else plain, "place")
    return place if isinstance(place, Skip) else -place, score


def _number(written: str, column: str) -> float | Skip:
    plain = spelling.unescape_formula("".join(written.split()))
    plain = re.sub(r"[\N{MINUS SIGN}\N{EN DASH}]", "-", plain)
    if plain in spelling.UNFINISHED:
        return Skip(Reason.UNFINISHED, f"this row has no {column}.")
    try:
        if math.isfinite(number := float(plain.replace(",", "."))) and not THOUSANDS.fullmatch(
            plain
        ):
            return number
    except ValueError:
        pass
    problem = f"cannot read the {column} {reprlib.repr(written)}. Write a plain number."
    return Skip(Reason.UNREADABLE, problem)
