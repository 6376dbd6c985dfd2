"""Doing slow input and output in a thread, while the caller goes on."""

import threading
from collections.abc import Callable
from concurrent.futures import Future


class Background:
    """Runs one piece of work at a time, and raises its errors in the caller's thread.

    Unlike an executor it has no queue to grow, and its thread cannot keep the process alive.
    """

    def __init__(self) -> None:
        self._future: Future[None] | None = None

    @property
    def is_busy(self) -> bool:
        """Whether work is in progress. If the last has failed, this raises its error, once."""
        if self._future and self._future.done():
            self.wait()
        return self._future is not None

    def start(self, work: Callable[[], object]) -> Future[None]:
        """Begin the work, after waiting for any that is in progress."""

        def run() -> None:
            try:
                work()
            except BaseException as error:
                future.set_exception(error)
            else:
                future.set_result(None)

        self.wait()
        future: Future[None] = Future()
        threading.Thread(target=run, name="background", daemon=True).start()
        self._future = future
        return future

    def wait(self) -> None:
        """Wait for the work in progress, and raise its error if it fails."""
        if self._future:
            error, self._future = self._future.exception(), None
            if error:
                raise error
