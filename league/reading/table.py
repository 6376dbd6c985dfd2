"""The rows of a CSV file, whatever its separator and whatever stands above its header."""

import csv
import io
import itertools
import operator
import re
from collections.abc import Iterator, Sequence
from typing import Any

from sparring.envs.errors import InputError
from sparring.league.reading.text import TextFile

SEPARATORS = ",;\t|"
HEADER_WITHIN = 100  # lines that are not blank


class Table:
    def __init__(self, file: TextFile, columns: Sequence[str], optional: str) -> None:
        """The header is the first line that has all of `columns`."""
        self._file, self._columns, self._optional = file, list(columns), optional
        self._separator, header, self._header_line = self._find_header()
        for name in columns:
            if header.count(name) > 1:
                raise file.refusal(self._header_line, f"there are two {name} columns. Keep one.")
        self._width = len(header)
        self._places = self._places_in(header)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        """For each row, its cells in the columns and the optional one, and then its line number."""
        width, skipped = self._width, self._header_line
        pick, first = operator.itemgetter(*self._places, -1), self._places[0]
        lines = itertools.islice(self._lines(), skipped, None)
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        usual, line = set[str](), skipped  # the first column's cells, in rows that were in order
        try:
            for row in reader:
                start, line = line + 1, skipped + reader.line_num
                if len(row) != width or line > start or row[first] not in usual:
                    if not self._is_a_row(row, start):
                        continue
                    row[width:] = []
                    row += [""] * (width - len(row))
                    if _title(row[first]) not in ("", *self._columns):
                        usual.add(row[first])
                yield pick([*row, "", start])
        except csv.Error as error:
            raise self._file.refusal(line + 1, f"{error}. Check the quotes from here.") from None

    def _is_a_row(self, row: list[str], line: int) -> bool:
        """False for a blank one, for a remark in another column, and for the header again."""
        separator, places, titles = self._separator, self._places[:-1], list(map(_title, row))
        for place, cell in enumerate(titles):
            # A remark may run over several lines, unless it has enough separators to be a row.
            if "\n" in cell and (place in places or cell.count(separator) >= len(places) - 1):
                raise self._file.refusal(line, "a quote opens here, and swallows rows. Close it.")
        cells = [titles[place] for place in places if place < len(row)]
        if set(self._columns) <= set(titles) and self._places_in(titles) != self._places:
            raise self._file.refusal(line, "the columns change order here. Split the file.")
        if not any(cells) or cells == self._columns:
            return False
        if len(cells) < len(places) or any(titles[self._width :]):
            raise self._file.refusal(
                line,
                f"the header has {self._width} cells, and this row {len(row)}. Mend or delete it, "
                f"and put quotes round any name that holds {separator!r}.",
            )
        return True

    def _places_in(self, header: list[str]) -> list[int]:
        """An optional column that is absent is just past the end."""
        return [[*header, name].index(name) for name in (*self._columns, self._optional)]

    def _lines(self) -> Iterator[str]:
        """A thousand at a time, since a StringIO of all the text would be four times its size."""
        pieces = re.finditer(r"(?:.*\n){1,1000}|.+", self._file.text)
        return itertools.chain.from_iterable(io.StringIO(piece[0]) for piece in pieces)

    def _find_header(self) -> tuple[str, list[str], int]:
        """The separator, the titles and the line number."""
        filled = ((n, line[:100_000]) for n, line in enumerate(self._lines(), 1) if line.strip())
        for number, line in itertools.islice(filled, HEADER_WITHIN):
            for separator in SEPARATORS:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                if set(self._columns) <= set(titles := list(map(_title, cells))):
                    return separator, titles, number
        raise InputError(
            f"{self._file.path} is neither PGN, nor CSV with a header that has the columns "
            f"{', '.join(self._columns)}."
        )


def _title(cell: str) -> str:
    return cell.strip().lower()
