"""Putting Ctrl-C and SIGTERM off until a safe moment."""

import contextlib
import signal
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def stop_requests() -> Iterator[list[int]]:
    """A list that gets the first SIGINT or SIGTERM. A second one acts as it usually does."""
    requested: list[int] = []
    # Python lets only the main thread handle signals.
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    usual = {number: signal.getsignal(number) for number in numbers}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def request(number: int, _: object) -> None:
        requested.append(number)
        restore()

    for number in numbers:
        signal.signal(number, request)
    try:
        yield requested
    finally:
        restore()


@contextlib.contextmanager
def undisturbed() -> Iterator[None]:
    """A signal takes effect after the block, and handlers that the block installs are undone."""
    with stop_requests() as requested:
        yield
    for number in requested:
        signal.raise_signal(number)
