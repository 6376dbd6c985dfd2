"""The report's boards, with the coordinates by which their moves are named."""

from sparring.core.arrays import Ints
from sparring.envs.compiled.drawing import Tile
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.display import Picture, draw_state
from sparring.envs.registry import GAMES

COORDINATES = {"forest": ("abcd", "1234"), "chess": ("abcdefgh", "87654321")}
"""The names of a game's columns from the left, and of its rows from the top."""
MARGIN = "none"  # the fill of a tile that holds a coordinate


def board(game: CompiledGame, state: Ints) -> Picture:
    """Return the state's picture, with any coordinates to the left of its tiles and above them."""
    if game.name not in GAMES:
        return draw_state(game, state)
    tiles = game.tiles(state)
    if game.name not in COORDINATES:
        return Picture(tiles)
    columns, rows = COORDINATES[game.name]
    header = [Tile(MARGIN, label) for label in ("", *columns)]
    labelled = ([Tile(MARGIN, name), *row] for name, row in zip(rows, tiles, strict=True))
    return Picture([header, *labelled])
