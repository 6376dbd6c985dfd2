"""Names for the array types that cross between Python and compiled code."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]


def in_parts(count: int, most: int) -> list[slice]:
    most = max(most, 1)
    return [slice(start, start + most) for start in range(0, count, most)]
