"""Opening books for chess: positions in EPD, or lines of play in PGN."""

import hashlib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sparring.core.errors import InputError
from sparring.core.seeds import derive
from sparring.core.text import CODE_PAGE, TextFile
from sparring.envs.game import Game
from sparring.envs.games.chess import notation
from sparring.league.matches.blocks import Opening
from sparring.league.reading import pgn

MIN_CHECKED = 1_000  # entries, even if fewer are needed. A book may have millions
_MOVE = re.compile(r"[NBRQK]?[a-h]?[1-8]?[-x]?[a-h][1-8]|[O0]-[O0]")
_FIRST_MOVE = re.compile(rf"1(?<![\w$./-]1)\s*+\.\s*+(?={_MOVE.pattern}|\{{)")
_TOKENS = re.compile(rf"{pgn.COMMENT}|[()]|(?P<first_move>{_FIRST_MOVE.pattern})")


class Book(NamedTuple):
    """The openings that a tournament uses, and the checksum of the file that they came from."""

    openings: list[Opening]
    """The distinct openings, shuffled. There may be fewer than the rounds."""
    checksum: str


def read_book(
    path: Path, game: Game, rounds: int, plies: int | None, seed: int, encoding: str | None = None
) -> Book:
    """Return openings for `rounds` rounds, with each line of play cut to `plies`.

    Moves and positions are ASCII, so a wrong guess at the `encoding` cannot change an opening.
    """
    if not notation.is_standard(game):
        raise InputError(f"A book is for standard chess, not {game.spec}. Try --opening-plies.")
    if game.fen or game.starts:
        raise InputError("A book says where games start: leave out the game's fen and starts.")
    file = TextFile.read(path, encoding)
    is_pgn = file.is_pgn or bool(_FIRST_MOVE.match(file.text[:10_000].lstrip()))
    spans = list(_pgn_spans(file) if is_pgn else _epd_spans(file))
    if not spans:
        raise InputError(f"The book {path} has no openings.")
    openings: dict[Opening, None] = {}  # cut short, many lines may be the same
    order = derive(seed, np.arange(len(spans))).argsort()[: max(2 * rounds, MIN_CHECKED)]
    for checked, entry in enumerate(order.tolist()):
        if len(openings) >= rounds and checked >= MIN_CHECKED:
            break
        text = file.text[slice(*spans[entry])]
        try:
            board = notation.from_pgn(text, plies) if is_pgn else notation.from_epd(text)
            if game.max_plies and len(board.move_stack) >= game.max_plies:
                raise InputError(
                    f"this line reaches the game's max_plies of {game.max_plies}. Cut it short "
                    "with --opening-plies."
                )
            openings[Opening(*notation.as_opening(board))] = None
        except InputError as problem:
            raise file.error_at(file.line_of(spans[entry][0]), problem) from None
    return Book(list(openings)[:rounds], _checksum(file))


def _checksum(file: TextFile) -> str:
    """Return a hash of the text that is the same whichever code page the file was read in."""
    text = file.text
    if not file.is_unicode:
        text = text.encode(file.encoding, "replace").decode(CODE_PAGE, "backslashreplace")
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _epd_spans(file: TextFile) -> Iterator[tuple[int, int]]:
    return (line.span() for line in re.finditer(r"^[^\S\n]*+[^#\s].*", file.text, re.MULTILINE))


def _pgn_spans(file: TextFile) -> Iterator[tuple[int, int]]:
    """Yield where each line of play begins and ends. Titles and remarks are left out."""
    for offset, fields in pgn.split_games(file):
        game = pgn.Fields(*fields)
        if game.problem:
            raise file.error_at(file.line_of(offset), game.problem)
        end = offset + len(game.text)
        moves = end - len(game.ending or "") - len(game.moves)
        starts = [offset, *(moves + restart for restart in _restarts(game)), end]
        for start, stop in itertools.pairwise(starts):
            text = file.text[start:stop]
            if re.match(r"\[|1\s*\.", text) or (game.moves and game.ending and stop == end):
                yield start, stop
            elif notation.is_moves(text):
                problem = "number the moves of each opening from 1, or end it with *."
                raise file.error_at(file.line_of(start), problem)


def _restarts(game: pgn.Fields) -> Iterator[int]:
    """Yield where the moves begin again at 1, which alone separates lines without a result."""
    if not _FIRST_MOVE.search(game.moves, 1):
        return
    depth, has_tags = 0, game.text.startswith("[")
    opened = _MOVE.search(game.moves) if has_tags else None  # tags belong to the first moves
    for token in _TOKENS.finditer(game.moves):
        depth = max(0, depth + (token[0] == "(") - (token[0] == ")"))
        if token["first_move"] and not depth and token.start() > (opened.start() if opened else 0):
            yield token.start()
