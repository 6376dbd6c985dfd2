"""The report's boards, with the coordinates by which their moves are named."""

from sparring.core.arrays import Ints
from sparring.envs.compiled.drawing import Tile
from sparring.envs.compiled.game import CompiledGame

COORDINATES = {"forest": ("abcd", "1234"), "chess": ("abcdefgh", "87654321")}
"""The names of a game's columns from the left, and of its rows from the top."""
MARGIN = "none"  # the fill of a tile that holds a coordinate


def board(game: CompiledGame, state: Ints) -> list[list[Tile]]:
    """Return the game's tiles, with any coordinates to their left and above them."""
    tiles = game.tiles(state)
    if game.name not in COORDINATES:
        return tiles
    columns, rows = COORDINATES[game.name]
    header = [Tile(MARGIN, label) for label in ("", *columns)]
    return [header, *([Tile(MARGIN, name), *row] for name, row in zip(rows, tiles, strict=True))]
