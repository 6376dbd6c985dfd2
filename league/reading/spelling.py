"""Parsing players' names and results in the many ways that people write them."""

import re
import reprlib
import unicodedata

from sparring.league.reading.skipped import Reason, Skip

Row = tuple[str, str, str | Skip, str | None, int, bool]
"""A game as written: White, Black, result, opening, location in the file, and if it has moves."""

SPELLINGS = {  # by the result for White
    1: ("1-0", "white", "whitewins", "1"),
    0: ("1/2-1/2", "0.5-0.5", "=", "=-=", "draw", "1/2", "0.5"),
    -1: ("0-1", "black", "blackwins", "0"),
}
BARE, HALVES = ("1", "0"), ("0.5", "1/2")  # only a half shows that a bare 0 is no draw
UNFINISHED = ("*", "?", "-", "")
_SCORE = r"(?:0|1|1/2|0\.5)"
_BY_DEFAULT = r"(?:ff?|k|def(?:ault)?|forf(?:eit)?|w/?o|walkover|unplayed|no-?show)"
UNPLAYED = {  # in the form that `plain_result` gives, without brackets
    Reason.BYE: r".*bye.*",
    Reason.DOUBLE_FORFEIT: rf"0[fk]?-0{_BY_DEFAULT}?\.?|-[-/]?-|f-f|doubleforfeit",
    Reason.FORFEIT: rf"\+[-/]?-|-[-/]?\+|\+|x-f|f-x|(?:[01][fk]?-[01]|[01])?{_BY_DEFAULT}\.?",
    Reason.ADJUSTED: rf"{_SCORE}-{_SCORE}",
}
FORMULA = ("=", "+", "-", "@")  # a spreadsheet runs a cell that starts so, unless a ' comes first
MAX_LENGTH = 1_000
HOW_TO_WRITE = "Write 1-0, 0-1, 1/2-1/2, or * for an unfinished game."
_TYPOGRAPHY = str.maketrans(
    "\u2018\u2019\u201c\u201d\u2010\u2011\u2013\u2014", "''\"\"----", "\xad\u200b\u200e\u200f\u2060"
)


def read_name(written: str) -> str | Skip:
    """Return the name with its spacing and Unicode normalised, or the reason to skip its game."""
    if len(name := " ".join(written.split())) > MAX_LENGTH or any(
        unicodedata.category(letter) in ("Cc", "Cs") for letter in name
    ):
        problem = f"{reprlib.repr(name)} is too long for a name, or has control characters."
        return Skip(Reason.MALFORMED, problem)
    if re.fullmatch(r"[-?\N{EN DASH}\N{EM DASH}]*|N\. ?N\.", name):
        return Skip(Reason.UNKNOWN_PLAYER, "this game lacks the name of White or of Black.")
    return unicodedata.normalize("NFC", name)


def plain_name(name: str) -> str:
    """Return the name without the quotes, dashes and invisible marks of word processors."""
    return name.translate(_TYPOGRAPHY)


def may_be_bye(name: str) -> bool:
    """Return whether pairing programs write this name for the missing opponent in a bye."""
    pattern = r"\W*(?:(?:(?:full|half|zero|1/2|½|1|0)[- ](?:point )?)?bye|spielfrei)\W*"
    return bool(re.fullmatch(pattern, name, re.IGNORECASE))


def read_result(written: str) -> int | Skip:
    """Return the result for White, which is 1, 0 or -1, or the reason why there is none."""
    plain, shown = plain_result(written), reprlib.repr(written)
    for result, spellings in SPELLINGS.items():
        if plain in spellings:
            return result
    if plain in UNFINISHED:
        return Skip(Reason.UNFINISHED, "this game has no result.")
    for reason, pattern in UNPLAYED.items():
        if re.fullmatch(pattern, re.sub(r"[(){}]", "", plain)):
            return Skip(reason, f"{shown} is not a result of play.")
    return Skip(Reason.UNREADABLE, f"cannot read the result {shown}. {HOW_TO_WRITE}")


def plain_result(written: str) -> str:
    """Return the result with its spaces, dashes, halves and decimals in one form."""
    plain = unicodedata.normalize("NFKC", written.replace("½", "1/2")).lower()
    plain = re.sub(r"[:\N{HYPHEN}-\N{HORIZONTAL BAR}\N{MINUS SIGN}]", "-", plain)
    plain = "".join(plain.split()).removeprefix("'").replace(",", ".")
    return re.sub(r"\.0+\b|(?<=\.5)0+", "", plain)


def escape_formula(name: str) -> str:
    """Return the name as a CSV cell that a spreadsheet will not run as a formula."""
    return f"'{name}" if name.lstrip("'").startswith(FORMULA) else name


def unescape_formula(cell: str) -> str:
    """Return the name in a CSV cell that `escape_formula` may have written."""
    return cell[1:] if cell[:1] == "'" and cell.lstrip("'").startswith(FORMULA) else cell
