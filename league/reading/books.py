"""Opening books for chess: positions in EPD, or lines of play in PGN."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sparring.envs.chess import notation
from sparring.envs.errors import InputError
from sparring.envs.game import Game
from sparring.envs.seeds import derive
from sparring.league.matches import Opening
from sparring.league.reading.pgn import split_games
from sparring.league.reading.text import TextFile

LEAST_CHECKED = 1_000  # entries, even if fewer are needed. A book may have millions


class Book(NamedTuple):
    openings: list[Opening]
    """Shuffled, and all different. There may be fewer than the rounds."""
    checksum: str


def read_book(path: Path, game: Game, rounds: int, plies: int | None, seed: int) -> Book:
    """Openings for so many `rounds`, with each line of play cut to `plies`."""
    if not notation.is_standard(game):
        raise InputError(f"A book is for standard chess, not {game.spec}. Try --opening-plies.")
    if game.fen or game.starts:
        raise InputError("A book says where games start: leave out the game's fen and starts.")
    file = TextFile.read(path)
    is_pgn = file.is_pgn
    spans = list(_spans(file, is_pgn))
    if not spans:
        raise InputError(f"The book {path} has no openings.")
    openings: dict[Opening, None] = {}  # cut short, many lines may be the same
    order = derive(seed, np.arange(len(spans))).argsort()[: max(2 * rounds, LEAST_CHECKED)]
    for checked, entry in enumerate(order.tolist()):
        if len(openings) >= rounds and checked >= LEAST_CHECKED:
            break
        text = file.text[slice(*spans[entry])]
        try:
            board = notation.from_pgn(text, plies) if is_pgn else notation.from_epd(text)
            openings[Opening(*notation.as_opening(board))] = None
        except InputError as problem:
            raise file.refusal(file.line_of(spans[entry][0]), problem) from None
    checksum = hashlib.sha256(file.text.encode()).hexdigest()
    return Book(list(openings)[:rounds], checksum)


def _spans(file: TextFile, is_pgn: bool) -> Iterator[tuple[int, int]]:
    if is_pgn:
        # A title, or a remark between games, has neither tags nor a first move.
        games = (
            game
            for game in split_games(file)
            if re.match(r"\[|1\s*\.", game["game"]) or game["ending"]
        )
        return (game.span("game") for game in games)
    return (line.span() for line in re.finditer(r"^[ \t]*[^#\s].*", file.text, re.MULTILINE))
