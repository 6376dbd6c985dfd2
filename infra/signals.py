"""Deferring Ctrl-C and SIGTERM until a safe moment."""

import contextlib
import signal
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def stop_requests() -> Iterator[list[int]]:
    """Yield a list that records the first SIGINT or SIGTERM. A second one acts as usual."""
    requested: list[int] = []
    # Python lets only the main thread handle signals.
    in_main = threading.current_thread() is threading.main_thread()
    signums = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    previous = {signum: signal.getsignal(signum) for signum in signums}

    def restore() -> None:
        for signum, handler in previous.items():
            signal.signal(signum, signal.SIG_DFL if handler is None else handler)

    def request(signum: int, _: object) -> None:
        requested.append(signum)
        restore()

    for signum in signums:
        signal.signal(signum, request)
    try:
        yield requested
    finally:
        restore()


@contextlib.contextmanager
def defer_signals() -> Iterator[None]:
    """Defer SIGINT and SIGTERM until the block ends, and undo handlers that it installs."""
    with stop_requests() as requested:
        yield
    for signum in requested:
        signal.raise_signal(signum)
