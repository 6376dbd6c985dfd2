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
            if line > start and any(separator in cell.partition("\n")[2] for cell in row[-1:]):
                raise file.refusal(start, "a quote opens here and swallows other rows. Close it.")
            if not "".join(row).strip():
                continue
            if len(row) < needed or (len(row) > width and "".join(row[width:]).strip()):
                raise file.refusal(
                    start,
                    f"this row has {len(row)} cells, and the header has {width}. Mend it, and "
                    f"put quotes round any name that holds {separator!r}.",
                )
            row += [""] * (width + 1 - len(row))
            cells = pick(row)
            if _title(cells[len(columns) - 1]) != columns[-1]:  # or it is the header again
                yield start, cells
    except csv.Error as error:
        raise file.refusal(line + 1, f"{error}. Check the quotes from here on.") from None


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
