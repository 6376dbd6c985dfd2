"""Memory helpers: the machine's total, trimming the heap, and blocks shared by processes."""

import contextlib
import ctypes
import mmap
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

HAS_SHARED_MEMORY = hasattr(os, "memfd_create")
HUGE_PAGE = 2**21
MAP_FIXED, MADV_COLLAPSE = 0x10, 25  # Linux's values, which the mmap module lacks


def total_memory() -> int:
    """Return the bytes of memory of this machine, or of its container if that has a limit."""
    from ray._common.utils import get_system_memory

    return int(get_system_memory())


def release_freed_memory() -> None:
    """Return freed memory to the system, with `malloc_trim`.

    glibc keeps freed memory that lies below a block in use, which can be hundreds of MB.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


class SharedBlock(NamedTuple):
    """A handle to shared memory, for any process of the same user on the same machine.

    The block is a memfd, with no name in a file system. So nothing is left behind, however its
    owner ends, and a container's small /dev/shm does not limit it.
    """

    path: str
    size: int
    inode: int

    def mapped(self) -> memoryview:
        """Map the block into this process, in huge pages if Linux allows it.

        For that, the mapping has to start on the boundary of a huge page.
        """
        reserved = mmap.mmap(-1, self.size + HUGE_PAGE, mmap.MAP_PRIVATE)
        start = ctypes.addressof(ctypes.c_char.from_buffer(reserved))
        offset, libc = -start % HUGE_PAGE, ctypes.CDLL(None, use_errno=True)
        with Path(self.path).open("r+b") as file:
            if os.fstat(file.fileno()).st_ino != self.inode:
                raise OSError("The owner of the shared memory is gone, or in another container")
            region = ctypes.c_void_p(start + offset), ctypes.c_size_t(self.size)
            flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | MAP_FIXED
            if libc.mmap(*region, *flags, file.fileno(), ctypes.c_long(0)) == -1:
                raise OSError(ctypes.get_errno(), "Cannot map the shared memory")
        with contextlib.suppress(OSError):
            reserved.madvise(MADV_COLLAPSE, offset, self.size)
        return memoryview(reserved)[offset : offset + self.size]


@contextlib.contextmanager
def shared_zeros(size: int) -> Iterator[SharedBlock]:
    """Yield a zeroed shared block of at least `size` bytes, and close it afterwards."""
    handle, size = os.memfd_create("sparring"), -(-size // HUGE_PAGE) * HUGE_PAGE
    try:
        os.posix_fallocate(handle, 0, size)
        yield SharedBlock(f"/proc/{os.getpid()}/fd/{handle}", size, os.fstat(handle).st_ino)
    finally:
        os.close(handle)
