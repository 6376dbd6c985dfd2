"""Rendering a position as an RGB image. A game describes it as rows of coloured, labelled tiles."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sparring.core.arrays import Bytes

if TYPE_CHECKING:
    from PIL.ImageFont import FreeTypeFont

PAPER, INK, BLUE, RED = "#f1f2f4", "#1b2129", "#2166ac", "#b2182b"
LONGER_SIDE = 512  # pixels, or a little under


class Tile(NamedTuple):
    """One cell of a board: its background colour, its label, and the label's colour."""

    fill: str = PAPER
    label: str = ""
    ink: str = INK
    action: int | None = None
    """The index of the action that a click on the cell plays in the browser, if that is legal."""


def render_tiles(tiles: list[list[Tile]]) -> Bytes:
    """Return the tiles as an RGB image: (height, width, 3)."""
    from PIL import Image, ImageDraw

    side = LONGER_SIDE // max(len(tiles), len(tiles[0]))
    gap = side // 32
    image = Image.new("RGB", (side * len(tiles[0]), side * len(tiles)), "white")
    draw = ImageDraw.Draw(image)
    for row, line in enumerate(tiles):
        for column, tile in enumerate(line):
            left, top = column * side, row * side
            draw.rectangle((left, top, left + side - 1 - gap, top + side - 1 - gap), tile.fill)
            if tile.label:
                font = _font(int(side * min(0.75, 1.2 / (len(tile.label) + 0.6))))
                centre = left + (side - gap) / 2, top + (side - gap) / 2
                draw.text(centre, tile.label, tile.ink, font, anchor="mm")
    return np.array(image)


@functools.cache
def _font(size: int) -> "FreeTypeFont":
    """Return Matplotlib's bundled font, which has many symbols and is the same on every machine."""
    import matplotlib
    from PIL import ImageFont

    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)
