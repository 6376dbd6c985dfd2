"""Names and results, as people write them."""

import re
import reprlib
import unicodedata

from sparring.envs.errors import InputError

UNFINISHED = 2  # beside the results for White: +1, 0 and -1
SPELLINGS = {
    1: ("1-0", "white", "whitewins", "1"),
    0: ("1/2-1/2", "0.5-0.5", "=", "=-=", "draw", "1/2", "0.5"),
    -1: ("0-1", "black", "blackwins", "0"),
    UNFINISHED: ("*", "?", ""),
}
BARE, HALVES = ("1", "0"), ("0.5", "1/2")  # only a half shows that a bare 0 is no draw
UNKNOWN = ("", "?")
FORMULA = ("=", "+", "-", "@")  # a spreadsheet runs a cell that starts so, unless a ' comes first


def read_name(written: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(written.split()))
    if name in UNKNOWN:
        raise InputError("this game lacks the name of White or of Black. Give both.")
    if len(name) > 1_000 or any(unicodedata.category(letter) == "Cc" for letter in name):
        raise InputError(f"{reprlib.repr(name)} is too long for a name, or has control characters.")
    return name


def read_result(written: str) -> int:
    for result, spellings in SPELLINGS.items():
        if plain_result(written) in spellings:
            return result
    raise InputError(
        f"cannot read the result {reprlib.repr(written)}. Write 1-0, 0-1, 1/2-1/2, or * for an "
        "unfinished game."
    )


def plain_result(written: str) -> str:
    """With its spaces, dashes, halves and decimals in one form."""
    plain = re.sub(r"[:\N{HYPHEN}-\N{HORIZONTAL BAR}\N{MINUS SIGN}]", "-", written.lower())
    plain = "".join(plain.split()).removeprefix("'").replace("½", "1/2").replace(",", ".")
    return re.sub(r"\.0+\b|(?<=\.5)0+", "", plain)


def guarded(name: str) -> str:
    """For a cell of a CSV file."""
    return f"'{name}" if name.lstrip("'").startswith(FORMULA) else name


def unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and cell.lstrip("'").startswith(FORMULA) else cell
