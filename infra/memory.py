"""Keeping a long-lived process small."""

import ctypes
import sys


def release_freed() -> None:
    """glibc keeps freed memory that lies below a block in use, which can be hundreds of MB."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
