"""Lookup tables for the seven tetrominoes in their four rotations."""

import numpy as np

NAMES = "ISZOTLJ"
ROTATIONS = 4
BOX = 4  # every rotation fits a box of this side

_DRAWINGS = (
    ["X/X/X/X", "XXXX"] * 2,
    [".XX/XX.", "X./XX/.X"] * 2,
    ["XX./.XX", ".X/XX/X."] * 2,
    ["XX/XX"] * 4,
    ["XXX/.X.", ".X/XX/.X", ".X./XXX", "X./XX/X."],
    ["X./X./XX", "XXX/X..", "XX/.X/.X", "..X/XXX"],
    [".X/.X/XX", "X../XXX", "XX/X./X.", "XXX/..X"],
)


def _shape(drawing: str) -> list[list[bool]]:
    rows = [*drawing.split("/"), "", "", ""][:BOX]
    return [[mark == "X" for mark in row.ljust(BOX)] for row in rows]


# (pieces, rotations, 4, 4), each in the top-left corner of its box.
SHAPES = np.array([[_shape(drawing) for drawing in piece] for piece in _DRAWINGS], np.uint8)
# (pieces,): how many of the rotations differ. They come first.
DISTINCT_ROTATIONS = np.array([len(set(piece)) for piece in _DRAWINGS])
# (pieces, rotations)
HEIGHTS = SHAPES.any(axis=3).sum(axis=2)
# (pieces, rotations, 4): the rows from the top of the box down to below each column's last cell.
_DEPTHS = (SHAPES * np.arange(1, BOX + 1)[:, None]).max(axis=2)
# (pieces, rotations): the clearance that a piece needs. Four bits a column, one per free row.
CLEARANCES = ((1 << _DEPTHS) - 1) @ (1 << BOX * np.arange(BOX))
# (pieces, rotations, 4, 2): the row and column of each cell, from the top down.
OFFSETS = np.ascontiguousarray(np.argwhere(SHAPES)[:, 2:].reshape(len(NAMES), ROTATIONS, 4, 2))
