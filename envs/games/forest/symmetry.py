"""The 128 symmetries of the torus: its 16 shifts, times the 8 symmetries of the square."""

import numpy as np

from sparring.core.jit import compiled
from sparring.envs.games.forest.rules import CELLS, SIDE
from sparring.envs.symmetries import square_images

# Where each symmetry sends each cell: (128, cells).
IMAGES = np.array(
    [
        np.roll(grid.reshape(SIDE, SIDE), divmod(shift, SIDE), axis=(0, 1)).ravel()
        for grid in square_images(SIDE)
        for shift in range(CELLS)
    ]
)
SYMMETRIES = len(IMAGES)

# The image of each value of a side's low and high byte: (2, 256, 128). Symmetries come last, so
# that trying all of them reads memory in order and compiles to vector instructions.
_BITS = np.arange(256)[:, None] >> np.arange(8) & 1
_BYTE_IMAGES = np.array([_BITS @ (1 << half) for half in np.split(IMAGES.T, 2)], np.uint32)


@compiled
def transform(marks: int, symmetry: int) -> int:
    """Return the bitboard `marks` after applying a symmetry."""
    return int(_BYTE_IMAGES[0, marks & 255, symmetry] | _BYTE_IMAGES[1, marks >> 8, symmetry])


@compiled
def canonical(mine: int, theirs: int) -> int:
    """Return the smallest `mine << 16 | theirs` over all symmetries, as the position's key."""
    least = np.uint32(0xFFFFFFFF)
    for symmetry in range(SYMMETRIES):
        key = np.uint32(transform(mine, symmetry) << CELLS | transform(theirs, symmetry))
        least = min(least, key)
    return int(np.int64(least))
