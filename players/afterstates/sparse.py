"""Tables as they are stored. No game ever reaches most entries, so only the others are kept."""

import contextlib
import mmap
from collections.abc import Mapping

import numpy as np

from sparring.envs.arrays import Array, Bytes, Floats
from sparring.envs.bits import lowest_bit, without_lowest
from sparring.envs.compiled import compiled

MARKS = "marks"  # a bit for each entry, the lowest of a byte first: whether it is other than 0
VALUES = "values"  # of the marked entries, in order


def pack(entries: Floats) -> dict[str, Array]:
    """A copy, of an array with one dimension that nothing is writing to."""
    marked = entries != 0
    marks = np.packbits(marked, bitorder="little")
    return {MARKS: marks, VALUES: entries[marked]}


def check_packed(packed: Mapping[str, Array], entries: int) -> None:
    """Raises `RuntimeError`, as torch does, unless `unpack` is safe for so many entries."""
    marks, values = (packed.get(key, np.zeros(())) for key in (MARKS, VALUES))
    if marks.dtype != np.uint8 or marks.shape != (-(-entries // 8),) or values.dtype.kind != "f":
        raise RuntimeError("The tables are of another size or type.")
    if values.shape != (np.bitwise_count(marks).sum(),) or int(marks[-1]) >> (entries - 1) % 8 > 1:
        raise RuntimeError("The tables' marks and values disagree.")


def unpack(packed: Mapping[str, Array], entries: Floats) -> None:
    """Into an array of zeros."""
    check_packed(packed, len(entries))
    _spread(packed[MARKS], packed[VALUES].astype(np.float32, copy=False), entries)


def in_huge_pages(count: int) -> Floats:
    """Zeros. Lookups are quicker there, and the memory goes straight back when it is dropped."""
    memory = mmap.mmap(-1, 4 * count, mmap.MAP_PRIVATE)
    with contextlib.suppress(AttributeError, OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, np.float32)


@compiled
def _spread(marks: Bytes, values: Floats, entries: Floats) -> None:
    count = 0
    for byte in range(len(marks)):
        bits = int(marks[byte])
        while bits:
            entries[8 * byte + lowest_bit(bits)] = values[count]
            bits, count = without_lowest(bits), count + 1
