"""Keeping a long-lived process small, and memory that the processes of one machine share."""

import contextlib
import ctypes
import mmap
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

CAN_SHARE = hasattr(os, "memfd_create")
HUGE_PAGE = 2**21
MAP_FIXED, MADV_COLLAPSE = 0x10, 25  # as Linux numbers them


def release_freed() -> None:
    """glibc keeps freed memory that lies below a block in use, which can be hundreds of MB."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


class Shared(NamedTuple):
    """Where a block is, for any process of the same user on the same machine.

    It has no name in a file system. So nothing is left behind, however its owner ends, and a
    container's small /dev/shm does not limit it.
    """

    path: str
    size: int
    inode: int

    def mapped(self) -> memoryview:
        """In huge pages if Linux can, which needs the block to start where such a page does."""
        room = mmap.mmap(-1, self.size + HUGE_PAGE, mmap.MAP_PRIVATE)
        start = ctypes.addressof(ctypes.c_char.from_buffer(room))
        skip, libc = -start % HUGE_PAGE, ctypes.CDLL(None, use_errno=True)
        with Path(self.path).open("r+b") as file:
            if os.fstat(file.fileno()).st_ino != self.inode:
                raise OSError("The owner of the shared memory is gone, or in another container")
            place = ctypes.c_void_p(start + skip), ctypes.c_size_t(self.size)
            how = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | MAP_FIXED
            if libc.mmap(*place, *how, file.fileno(), ctypes.c_long(0)) == -1:
                raise OSError(ctypes.get_errno(), "Cannot map the shared memory")
        with contextlib.suppress(OSError):
            room.madvise(MADV_COLLAPSE, skip, self.size)
        return memoryview(room)[skip : skip + self.size]


@contextlib.contextmanager
def shared_zeros(size: int) -> Iterator[Shared]:
    handle, size = os.memfd_create("sparring"), -(-size // HUGE_PAGE) * HUGE_PAGE
    try:
        os.posix_fallocate(handle, 0, size)
        yield Shared(f"/proc/{os.getpid()}/fd/{handle}", size, os.fstat(handle).st_ino)
    finally:
        os.close(handle)
