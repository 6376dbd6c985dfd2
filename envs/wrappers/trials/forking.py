"""Doing optional work in a child process, where a user's code may hang or crash without harm."""

import contextlib
import multiprocessing
import os
import signal
import time
import warnings
from collections.abc import Iterable, Iterator
from multiprocessing.connection import Connection
from typing import Any, NoReturn


@contextlib.contextmanager
def compute_in_child(items: Iterable[Any], seconds: float) -> Iterator[Connection]:
    """Have a silent child compute and send the lazy `items`, until the block or `seconds` end."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    with receiver:
        # Python warns that a thread's lock can hang the child, which costs only its time here.
        with sender, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            if not (child := os.fork()):
                _send(items, sender, seconds)
        try:
            yield receiver
        finally:
            with contextlib.suppress(OSError):  # it may have no group yet, or be gone
                os.kill(child, signal.SIGKILL)
                os.killpg(child, signal.SIGKILL)
            with contextlib.suppress(ChildProcessError):  # Ray's workers ignore SIGCHLD
                os.waitpid(child, 0)


def receive(receiver: Connection, seconds: float) -> Iterator[Any]:
    """Yield what the child sends within `seconds`, or until it ends."""
    deadline = time.monotonic() + seconds
    with contextlib.suppress(EOFError, OSError):
        while receiver.poll(max(deadline - time.monotonic(), 0)):
            yield receiver.recv()


def _send(items: Iterable[Any], sender: Connection, seconds: float) -> NoReturn:
    try:
        os.setpgid(0, 0)  # so that a simulator which it starts ends with it
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, seconds)  # in case the parent is killed
        for stream in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        for item in items:
            sender.send(item)
    finally:
        os._exit(0)
