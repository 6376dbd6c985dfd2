"""Scenes: the JSON from which the page draws a game's state, with a script in static/games.

A game that is not in `RENDERERS` is shown by its `Picture`, with a button for each action.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import chess
import numpy as np

from sparring.core.arrays import Ints
from sparring.core.user_code.loading import UserCodeError
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.display import Display, Picture
from sparring.envs.games.betting import rules as betting
from sparring.envs.games.chess.fen import ranks_of, write_fen
from sparring.envs.games.forest import rules as forest
from sparring.envs.games.tetris import pieces
from sparring.envs.games.tetris import rules as tetris
from sparring.envs.games.twenty48 import board as twenty48
from sparring.envs.games.twenty48.rules import BOARD

Scene = dict[str, Any]


class Renderer(NamedTuple):
    """How the page shows one of the built-in games."""

    title: str
    script: str
    """Name of the file in static/games that draws the scene."""
    scene: Callable[[Any, Ints, list[int]], Scene]
    """Function of the game, a state and its legal actions. It must leak no hidden information."""
    seats: tuple[str, ...]
    variants: Mapping[str, str] = {}
    """The label of each variant to offer by its spec, if the default is not the only one."""


def scene_of(display: Display, is_private: bool, viewer: int | None) -> Scene:
    """Return the scene. If it `is_private`, it has only what `viewer` sees, or nothing."""
    if renderer := RENDERERS.get(display.game.name):
        return renderer.scene(display.game, display.batch.states[0], display.legal(0))
    try:
        if not is_private:
            picture = display.position()
        else:
            picture = Picture() if viewer is None else display.observation(viewer)
    except UserCodeError as error:  # the game can still be played by its numbers
        numbers = "" if viewer is None else display.numbers(viewer)
        picture = Picture(text=f"{numbers}\n\nThe position cannot be drawn. {error}".lstrip())
    tiles = [[tile._asdict() for tile in row] for row in picture.tiles or ()] or None
    return picture._asdict() | {"tiles": tiles}


def _chess(game: CompiledGame, state: Ints, legal: list[int]) -> Scene:
    board = chess.Board(write_fen(state))
    checked = board.king(board.turn) if board.is_check() else None
    return {
        "ranks": ["".join(rank) for rank in ranks_of(state)],
        "check": None if checked is None else chess.square_name(checked),
    }


def _forest(game: CompiledGame, state: Ints, legal: list[int]) -> Scene:
    sides, cells = state[forest.MARKS : forest.MARKS + 2].tolist(), range(forest.CELLS)
    lines = np.unique(forest.LINES_THROUGH).tolist()
    made = [line for line in lines if any(marks & line == line for marks in sides)]
    return {
        "marks": [("", "X", "O")[(sides[0] >> c & 1) + 2 * (sides[1] >> c & 1)] for c in cells],
        "lines": [[cell for cell in cells if line >> cell & 1] for line in made],
    }


def _betting(game: CompiledGame, state: Ints, legal: list[int]) -> Scene:
    chips, wins = (state[field : field + 2].tolist() for field in (betting.CHIPS, betting.WINS))
    return {"chips": chips, "wins": wins, "matches": int(state[betting.MATCHES])}


def _2048(game: CompiledGame, state: Ints, legal: list[int]) -> Scene:
    return {"exponents": (state[BOARD] >> 4 * np.arange(twenty48.CELLS) & 15).tolist()}


def _tetris(game: Any, state: Ints, legal: list[int]) -> Scene:
    """Return the scene, in which "rests" has the row where each legal action's box lands.

    Cells are (row, column).
    """
    return {
        "grid": game.grid(state).tolist(),
        "piece": pieces.NAMES[state[tetris.PIECE]],
        "rotations": pieces.OFFSETS[state[tetris.PIECE]].tolist(),
        "rests": {
            action: game.num_rows - tetris.resting_top(state, *divmod(action, game.num_cols))
            for action in legal
        },
        "lines": int(state[tetris.LINES]),
        "limit": game.time_limit,
    }


RULES_OF_2048 = {
    "2048:rules=standard": "Standard: new tiles are 2 or 4",
    "2048": "Simpler: every new tile is a 2",
}
RENDERERS = {
    "chess": Renderer("Chess", "chess", _chess, ("White", "Black")),
    "forest": Renderer("Forest", "forest", _forest, ("X", "O")),
    "betting": Renderer("Betting", "betting", _betting, ("Blue", "Red")),
    "2048": Renderer("2048", "2048", _2048, ("Player",), RULES_OF_2048),
    "tetris": Renderer("Tetris", "tetris", _tetris, ("Player",)),
}
