"""Finding the header of a CSV file, whatever its separator and whatever stands above it."""

import csv
import itertools
import operator
import re
from collections.abc import Iterator, Sequence

from sparring.envs.errors import InputError
from sparring.league.reading.text import TextFile

SEPARATORS = ",;\t|"
HEADER_WITHIN = 100  # lines that are not blank


def read_rows(
    file: TextFile, columns: Sequence[str], optional: str
) -> Iterator[tuple[int, tuple[str, ...]]]:
    """For each row that is not blank, its line number and its cells in `columns` and `optional`."""
    separator, header, skipped = _header(file, columns)
    for name in columns:
        if header.count(name) > 1:
            raise file.refusal(skipped, f"there are two {name} columns. Keep one.")
    width = len(header)
    places = [header.index(name) if name in header else width for name in (*columns, optional)]
    pick, needed = operator.itemgetter(*places), max(places[:-1]) + 1
    lines = itertools.islice(_lines(file), skipped, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=False)
    line = skipped
    try:
        for row in reader:
            start, line = line + 1, skipped + reader.line_num
            if line > start and _swallows(row, places, separator, len(columns)):
                raise file.refusal(start, "a quote opens here and swallows other rows. Close it.")
            if not "".join(row).strip():
                continue
            if len(row) < needed or (len(row) > width and "".join(row[width:]).strip()):
                raise file.refusal(
                    start,
                    f"the header has {width} cells, and this row {len(row)}. Mend or delete it, "
                    f"and put quotes round any name that holds {separator!r}.",
                )
            row += [""] * (width + 1 - len(row))
            cells = pick(row)
            if _title(cells[0]) in header and set(columns) <= set(map(_title, row)):
                if tuple(map(_title, cells[:-1])) != tuple(columns):
                    raise file.refusal(start, "the columns change order here. Split the file.")
            elif any(cells[:-1]):  # or it is a remark in another column
                yield start, cells
    except csv.Error as error:
        raise file.refusal(line + 1, f"{error}. Check the quotes from here on.") from None


def _swallows(row: list[str], places: list[int], separator: str, cells: int) -> bool:
    """A remark may run over several lines, unless it has enough separators to be a row."""
    return any(
        "\n" in cell.strip() and (place in places or cell.count(separator) >= cells - 1)
        for place, cell in enumerate(row)
    )


def _lines(file: TextFile) -> Iterator[str]:
    return (match[0] for match in re.finditer(r".*\n|.+", file.text))


def _title(cell: str) -> str:
    return cell.strip().lower()


def _header(file: TextFile, columns: Sequence[str]) -> tuple[str, list[str], int]:
    """The separator, the titles and the line number."""
    filled = ((n, line) for n, line in enumerate(_lines(file), 1) if line.strip())
    for number, line in itertools.islice(filled, HEADER_WITHIN):
        for separator in SEPARATORS:
            cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
            if set(columns) <= set(titles := list(map(_title, cells))):
                return separator, titles, number
    raise InputError(
        f"{file.path} is neither PGN, nor CSV with a header that has the columns "
        f"{', '.join(columns)}."
    )
