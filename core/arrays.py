"""Type aliases for the NumPy arrays that pass between Python and compiled code."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]


def chunk_slices(count: int, chunk_size: int) -> list[slice]:
    """Return slices that split `count` items into chunks of at most `chunk_size`."""
    chunk_size = max(chunk_size, 1)
    return [slice(start, start + chunk_size) for start in range(0, count, chunk_size)]
