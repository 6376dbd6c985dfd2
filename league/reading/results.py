"""Results by players' names, from Python or from PGN and CSV files."""

import functools
import re
import reprlib
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sparring.envs.errors import InputError
from sparring.league.limits import MAX_GAMES, MAX_RATED
from sparring.league.ratings.tally import Tally
from sparring.league.reading import pgn, table
from sparring.league.reading.text import TextFile

SPELLINGS = {
    1: ("1-0", "white", "whitewins"),
    0: ("1/2-1/2", "1/2", "0.5-0.5", "0.5", "=", "=-=", "draw"),
    -1: ("0-1", "black", "blackwins"),
    None: ("*", "?", ""),
}
BARE = {"1": 1, "0": -1}  # White's score, provided that a 0.5 shows that a 0 is no draw
FORMULA = ("=", "+", "-", "@")  # a spreadsheet runs a cell that starts so, unless a ' comes first
UNKNOWN = ("", "?")


class Results:
    def __init__(self) -> None:
        self.unfinished = 0
        self._players: dict[str, int] = {}
        self._openings: dict[str, int] = {}
        self._games = array("q")

    @property
    def names(self) -> list[str]:
        return list(self._players)

    def add(self, first: str, second: str, result: int, opening: str = "") -> None:
        """Two games with the same `opening` and the seats swapped make a round."""
        if first == second:
            raise InputError(f"{first!r} plays itself. Give each side a name of its own.")
        players, openings, number = self._players, self._openings, len(self._games) // 4
        seats = players.setdefault(first, len(players)), players.setdefault(second, len(players))
        if len(players) > MAX_RATED or number >= MAX_GAMES:
            raise InputError(f"the limits are {MAX_RATED:,} players and {MAX_GAMES:,} games.")
        shared = number if opening in UNKNOWN else openings.setdefault(opening, number)
        self._games.extend((*seats, result, shared))

    def read(self, path: Path) -> None:
        file = TextFile.read(path)
        if file.is_pgn:
            self._read_pgn(file)
        else:
            self._read_csv(file)

    def tally(self) -> Tally:
        first, second, results, openings = np.frombuffer(self._games, np.int64).reshape(-1, 4).T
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
        for game in pgn.split_games(file):
            white, black, tag, number, fen, ending = game.group(*pgn.TAGS, "ending")
            if white is black is tag is None and ending in (None, "*"):  # stray text
                continue
            try:
                result = _result(tag or ending or "")
                if ending and result not in (None, _result(ending)):
                    raise InputError(
                        f"the Result tag is {tag!r}, but the moves end in {ending!r}. Mend one."
                    )
                names = pgn.unescaped(white or ""), pgn.unescaped(black or "")
                self._add_written(*names, result, fen or _round(number or ""))
            except InputError as problem:
                raise file.refusal(file.line_of(game.start("game")), problem) from None

    def _read_csv(self, file: TextFile) -> None:
        first_bare, has_halves = None, False
        for line, cells in table.read_rows(file, ("white", "black", "result"), "round"):
            white, black, written, number = cells
            spelling = _spelling(written)
            has_halves |= spelling in ("0.5", "1/2")
            first_bare = first_bare or ((line, spelling) if spelling in BARE else None)
            try:
                result = BARE.get(spelling) or _result(written)
                self._add_written(_unguarded(white), _unguarded(black), result, _round(number))
            except InputError as problem:
                raise file.refusal(line, problem) from None
        if first_bare and not has_halves:
            raise file.refusal(
                first_bare[0],
                f"the result {first_bare[1]} is ambiguous in a file without a 0.5, where 0 could "
                "be a draw. Write 1-0, 0-1 or 1/2-1/2.",
            )

    def _add_written(self, white: str, black: str, result: int | None, opening: str) -> None:
        if result is None:
            self.unfinished += 1
        else:
            self.add(_name(white), _name(black), result, opening)


@functools.lru_cache(maxsize=2 * MAX_RATED)
def _name(written: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(written.split()))
    if name in UNKNOWN:
        raise InputError("this game lacks the name of White or of Black. Give both.")
    if len(name) > 1_000 or any(unicodedata.category(letter) == "Cc" for letter in name):
        raise InputError(f"{reprlib.repr(name)} is too long for a name, or has control characters.")
    return name


def _round(written: str) -> str:
    """Games 3.1 and 3.2 are both of round 3."""
    return written.partition(".")[0].strip()


def _unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and cell.lstrip("'").startswith(FORMULA) else cell


@functools.lru_cache(maxsize=256)
def _spelling(written: str) -> str:
    """A result with its spaces, dashes, halves and decimals in one form."""
    plain = re.sub(r"[:\N{HYPHEN}-\N{HORIZONTAL BAR}\N{MINUS SIGN}]", "-", written.lower())
    plain = "".join(plain.split()).removeprefix("'").replace("½", "1/2").replace(",", ".")
    return re.sub(r"\.0+\b|(?<=\.5)0+", "", plain)


@functools.lru_cache(maxsize=256)
def _result(written: str) -> int | None:
    """For White, or None if the game is unfinished."""
    for result, spellings in SPELLINGS.items():
        if _spelling(written) in spellings:
            return result
    raise InputError(
        f"cannot read the result {reprlib.repr(written)}. Write 1-0, 0-1, 1/2-1/2, or * for an "
        "unfinished game."
    )
