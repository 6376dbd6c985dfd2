"""Training time, which leaves compiling out, and the deadline that cuts a long iteration short."""

import math
import time

from numba.core import event

GRACE_SECONDS, GRACE_SHARE = 2.0, 0.02  # past a run's time, in which an iteration may still finish

_compiler = event.TimingListener()
event.register("numba:compiler_lock", _compiler)
_waited = 0.0


def compile_seconds() -> float:
    """Return how long this process has spent on compiling, and on loading compiled code."""
    return _waited + (float(_compiler.duration) if _compiler.done else 0.0)


def add_compile_seconds(seconds: float) -> None:
    """Count time in which this process has waited for another to compile."""
    global _waited
    _waited += seconds


def now() -> float:
    """Return the time on a clock that stands still while this process compiles."""
    return time.monotonic() - compile_seconds()


class DeadlineError(Exception):
    """The iteration can get no batch: the run's time is up, or no runner has come in time."""


class Deadline:
    """A moment on that clock. Sent to another process, it keeps the time that is left."""

    def __init__(self, seconds_left: float = math.inf) -> None:
        self._at = now() + seconds_left

    def __reduce__(self) -> tuple[type["Deadline"], tuple[float]]:
        return Deadline, (self._at - now(),)

    @classmethod
    def of_run(cls, limit: float | None, spent: float) -> "Deadline":
        """Return the deadline of a run that may train for `limit` seconds."""
        return cls(limit - spent + max(GRACE_SECONDS, GRACE_SHARE * limit)) if limit else cls()

    @property
    def has_passed(self) -> bool:
        return now() > self._at

    def check(self) -> None:
        if self.has_passed:
            raise DeadlineError


NO_DEADLINE = Deadline()
