"""Sparse storage of n-tuple tables. No game reaches most entries, so only nonzero ones are kept."""

import contextlib
import mmap
from collections.abc import Mapping

import numpy as np

from sparring.core.arrays import Array, Bytes, Floats
from sparring.core.bits import clear_lowest_bit, lowest_bit
from sparring.core.jit import compiled

MARKS = "marks"  # a bit for each entry, the lowest of a byte first: whether it is other than 0
VALUES = "values"  # the values of the marked entries, in order


def pack(entries: Floats) -> dict[str, Array]:
    """Return a sparse copy of a one-dimensional array, which nothing may be writing to."""
    nonzero = entries != 0
    marks = np.packbits(nonzero, bitorder="little")
    return {MARKS: marks, VALUES: entries[nonzero]}


def check_packed(packed: Mapping[str, Array], entries: int) -> None:
    """Raise `RuntimeError`, as torch does, unless `unpack` is safe for this many entries."""
    marks, values = (packed.get(key, np.zeros(())) for key in (MARKS, VALUES))
    if marks.dtype != np.uint8 or marks.shape != (-(-entries // 8),) or values.dtype.kind != "f":
        raise RuntimeError("The tables are of another size or type.")
    if values.shape != (np.bitwise_count(marks).sum(),) or int(marks[-1]) >> (entries - 1) % 8 > 1:
        raise RuntimeError("The tables' marks and values disagree.")


def unpack(packed: Mapping[str, Array], entries: Floats) -> None:
    """Write the packed values into `entries`, which must be all zeros."""
    check_packed(packed, len(entries))
    _scatter(packed[MARKS], packed[VALUES].astype(np.float32, copy=False), entries)


def huge_page_zeros(count: int) -> Floats:
    """Return float32 zeros in huge pages, for quicker lookups. Dropping them frees the memory."""
    memory = mmap.mmap(-1, 4 * count, mmap.MAP_PRIVATE)
    with contextlib.suppress(AttributeError, OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, np.float32)


@compiled
def _scatter(marks: Bytes, values: Floats, entries: Floats) -> None:
    count = 0
    for byte in range(len(marks)):
        bits = int(marks[byte])
        while bits:
            entries[8 * byte + lowest_bit(bits)] = values[count]
            bits, count = clear_lowest_bit(bits), count + 1
