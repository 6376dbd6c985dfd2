"""A watchdog for calls of a user's code, which traces an exception, hang or crash to its call."""

import contextlib
import functools
import logging
import signal
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar

from sparring.core.user_code.loading import UserCodeError, as_user_code_error, source_location

TIMEOUT = 300.0  # seconds for one call, by default
WARNING_SECONDS, TICK_SECONDS = 10.0, 0.25

Result = TypeVar("Result")
CallId = tuple[str, int]
"""The name of the code that is called, and the number of earlier calls of it."""

log = logging.getLogger(__name__)


class _CallTimeout(BaseException):
    """The interruption of a slow call. It is no `Exception`, so a user's code does not catch it."""


class _Watchdog:
    """A thread that polls the calls in progress, so that no call has to read the clock."""

    def __init__(self) -> None:
        self.calls: dict[int, list[str] | None] = {}
        """For each thread, the name of the code being called, in a list that is new each call."""
        self.timeout: float | None = None
        self.tracer: Callable[[str], contextlib.AbstractContextManager[None]] | None = None
        self.warned: set[str] = set()
        self._timed_out_call: list[str] | None = None
        threading.Thread(target=self._watch, name="watchdog", daemon=True).start()

    def interrupt(self, *_: object) -> None:
        """Raise `_CallTimeout` on the signal, unless the call has returned in the meantime."""
        if self._timed_out_call and self._timed_out_call is self.calls.get(threading.get_ident()):
            raise _CallTimeout

    def _watch(self) -> None:
        ticks: dict[int, tuple[list[str], int]] = {}  # unlike time, ticks stop while suspended
        while True:
            time.sleep(TICK_SECONDS)
            ticks = {
                thread: (call, ticks[thread][1] + 1 if ticks.get(thread, [None])[0] is call else 0)
                for thread, call in self.calls.copy().items()
                if call
            }
            for thread, (call, count) in ticks.items():
                self._check(thread, call, count * TICK_SECONDS)

    def _check(self, thread: int, call: list[str], seconds: float) -> None:
        timeout = self.timeout if thread == threading.main_thread().ident else None
        if timeout and seconds >= timeout:
            self._timed_out_call = call
            signal.pthread_kill(thread, signal.SIGUSR2)
        elif seconds >= WARNING_SECONDS and call[0] not in self.warned:
            self.warned.add(call[0])
            stack = list(traceback.walk_stack(sys._current_frames().get(thread)))[::-1]
            limit = f" After {timeout:g} s, the timeout, that game is given up." if timeout else ""
            where = source_location(stack, any_file=True)
            log.warning("%s has not returned for %g s%s.%s", call[0], WARNING_SECONDS, where, limit)


_watchdog = functools.cache(_Watchdog)


def guarded_call(code_name: str, function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a user's code. If it fails or times out, raise a `UserCodeError` naming `code_name`."""
    watchdog, thread = _watchdog(), threading.get_ident()
    outer = watchdog.calls.get(thread)
    try:
        try:
            watchdog.calls[thread] = [code_name]
            if watchdog.tracer is None:
                return function(*arguments)
            with watchdog.tracer(code_name):
                return function(*arguments)
        finally:
            watchdog.calls[thread] = outer
    except UserCodeError:
        raise
    except _CallTimeout as error:
        watchdog.calls[thread] = outer  # the signal may have come within the `finally`
        where = source_location(traceback.walk_tb(error.__traceback__), any_file=True)
        raise UserCodeError(f"{code_name} timed out after {watchdog.timeout:g} s{where}.") from None
    except (Exception, SystemExit) as error:
        raise as_user_code_error(code_name, error, any_file=True) from error


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Interrupt any guarded call in the block that takes longer, if this is the main thread."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    watchdog = _watchdog()
    previous = watchdog.timeout, signal.signal(signal.SIGUSR2, watchdog.interrupt)
    watchdog.timeout = seconds
    try:
        yield
    finally:
        watchdog.timeout = previous[0]
        signal.signal(signal.SIGUSR2, previous[1] or signal.SIG_IGN)  # in case one is on its way


@contextlib.contextmanager
def trace_calls(
    record: Callable[[CallId | None], None], crashes: Collection[CallId]
) -> Iterator[None]:
    """Call `record` with the id of each guarded call as it begins, and with None as it ends.

    If the process dies, the last record names the call that crashed. Given as one of `crashes`
    when the same work is done again, that call is not made, and fails like any other.
    """
    counts: Counter[str] = Counter()

    @contextlib.contextmanager
    def trace(code_name: str) -> Iterator[None]:
        call = code_name, counts[code_name]
        counts[code_name] += 1
        if call in crashes:
            raise UserCodeError(f"{code_name} crashed its worker process.")
        record(call)
        try:
            yield
        finally:
            record(None)

    _watchdog().tracer = trace
    try:
        yield
    finally:
        _watchdog().tracer = None
