"""Reading the games of a CSV file, whatever its separator and whatever is above its header."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from sparring.core.errors import InputError
from sparring.core.text import TextFile
from sparring.league.reading.skipped import Reason, Skip
from sparring.league.reading.spelling import Row

COLUMNS, OPTIONAL = ["white", "black", "result"], "round"
SEPARATORS = ",;\t|"
HEADER_WITHIN = 100  # lines that are not blank


class Header(NamedTuple):
    separator: str
    titles: list[str]
    line: int

    @property
    def has_pairs(self) -> bool:
        """Whether a row is a game for two. Otherwise it is one player in a game."""
        return set(COLUMNS) <= set(self.titles)


class CsvResults:
    """An iterable of the games in a CSV file."""

    def __init__(self, file: TextFile) -> None:
        self._file = file
        self._separator, header, self._header_line = find_header(file)
        for name in COLUMNS:
            if header.count(name) > 1:
                raise file.error_at(self._header_line, f"there are two {name} columns. Keep one.")
        self._width = len(header)
        self._indices = self._column_indices(header)

    def __iter__(self) -> Iterator[Row]:
        """Yield a row for each game, whose location is its line number."""
        width, skipped = self._width, self._header_line
        white, black, result, number = self._indices
        lines = itertools.islice(lines_of(self._file), skipped, None)
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        seen_whites, line = set[str](), skipped  # White's cells, in rows that were in order
        try:
            for row in reader:
                start, line = line + 1, skipped + reader.line_num
                if len(row) != width or line > start or row[white] not in seen_whites:
                    if not self._is_a_game(row, start):
                        continue
                    if len(row) <= max(white, black, result) or "".join(row[width:]).strip():
                        yield "", "", self._malformed(row), None, start, False
                        continue
                    row += [""] * (width - len(row))
                    if title_of(row[white]) not in ("", *COLUMNS):
                        seen_whites.add(row[white])
                opening = row[number].strip() if number < width else None
                yield row[white], row[black], row[result], opening, start, False
        except csv.Error as error:
            raise self._file.error_at(line + 1, f"{error}. Check the quotes from here.") from None

    def _is_a_game(self, row: list[str], line: int) -> bool:
        """Return false for a blank row, a remark in another column, and the header again."""
        separator, indices, titles = self._separator, self._indices[:-1], list(map(title_of, row))
        for index, cell in enumerate(titles):
            # A remark may run over several lines, unless it has enough separators to be a row.
            if "\n" in cell and (index in indices or cell.count(separator) >= len(indices) - 1):
                raise self._file.error_at(line, "a quote opens here, and swallows rows. Close it.")
        cells = [titles[index] for index in indices if index < len(row)]
        if set(COLUMNS) <= set(titles) and self._column_indices(titles) != self._indices:
            raise self._file.error_at(line, "the columns change order here. Split the file.")
        return any(cells) and cells != COLUMNS

    def _malformed(self, row: list[str]) -> Skip:
        return Skip(
            Reason.MALFORMED,
            f"the header has {self._width} cells, and this row {len(row)}. Put quotes round any "
            f"name that holds {self._separator!r}.",
        )

    def _column_indices(self, header: list[str]) -> list[int]:
        """Return the index of each column. An optional one that is absent is just past the end."""
        return [[*header, name].index(name) for name in (*COLUMNS, OPTIONAL)]


def lines_of(file: TextFile) -> Iterator[str]:
    """Return the lines by thousands, as a StringIO of all the text is four times its size."""
    pieces = re.finditer(r"(?:.*\n){1,1000}|.+", file.text)
    return itertools.chain.from_iterable(io.StringIO(piece[0]) for piece in pieces)


def find_header(file: TextFile) -> Header:
    """Return the first line that has all the columns of either layout."""
    filled = ((n, line[:100_000]) for n, line in enumerate(lines_of(file), 1) if line.strip())
    for number, line in itertools.islice(filled, HEADER_WITHIN):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            header = Header(separator, titles := list(map(title_of, cells)), number)
            if header.has_pairs or (
                {"game", "player"} <= {*titles} and {"place", "score"} & {*titles}
            ):
                return header
    raise InputError(
        f"{file.path} is neither PGN, nor CSV with a header that has the columns "
        f"{', '.join(COLUMNS)}, or else game, player, and place or score."
    )


def title_of(cell: str) -> str:
    return cell.strip().lower()
