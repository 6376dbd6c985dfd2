"""Messages from a Ray worker to its driver in the middle of a task: warnings and small values."""

import contextlib
import functools
import json
import logging
from collections.abc import Iterator
from typing import Any

PREFIX = "sparring| "
NAMESPACE = "sparring"
DEATH_NOTICE = "A worker died or was killed"  # the start of Ray's long notice of a death

log = logging.getLogger(__name__)


class _DriverHandler(logging.Handler):
    """A logging handler that sends each record to the driver, over Ray's channel for errors.

    The channel is private. It is used for safety: a worker that is stuck in a user's code returns
    nothing, so its warning is the only sign of the hang.
    """

    def emit(self, record: logging.LogRecord) -> None:
        from ray._private import utils, worker

        current = worker.global_worker
        utils.push_error_to_driver(
            current, NAMESPACE, PREFIX + self.format(record), current.current_job_id
        )


@functools.cache
def forward_warnings() -> None:
    """On a worker, send Sparring's warnings to the driver, which gets none of the worker's log."""
    logging.getLogger("sparring").addHandler(_DriverHandler(logging.WARNING))


@contextlib.contextmanager
def log_worker_warnings() -> Iterator[None]:
    """On the driver, log each of the workers' warnings once, and drop Ray's notices of deaths.

    Ray has no setting for either, so the function that prints its messages is replaced. This is the
    receiving end of `_DriverHandler`, and stays for the same reason. Ray's notice of a death
    guesses at causes, and would bury the real one, which Sparring reports itself.
    """
    from ray._private import worker

    original, seen = worker.print_to_stdstream, set()

    def show(data: dict[str, Any], ignore_prefix: bool) -> None:
        text = "\n".join(data["lines"])
        if not text.startswith((PREFIX, DEATH_NOTICE)):
            original(data, ignore_prefix)
        elif text.startswith(PREFIX) and text not in seen:
            seen.add(text)
            log.warning("%s", text.removeprefix(PREFIX))

    worker.print_to_stdstream = show
    try:
        yield
    finally:
        worker.print_to_stdstream = original


def kv_put(key: str, value: Any) -> None:
    """Store JSON data in Ray's key-value store, where it outlives this process. None deletes it.

    The store is experimental. It is used for safety: it survives a worker's crash without a shared
    disk, and so tells the driver which call of a user's code crashed.
    """
    from ray.experimental import internal_kv

    if value is None:
        internal_kv._internal_kv_del(key, namespace=NAMESPACE)
    else:
        internal_kv._internal_kv_put(key, json.dumps(value), namespace=NAMESPACE)


def kv_pop(key: str) -> Any:
    """Return and delete the value that is stored under `key`, or return None."""
    from ray.experimental import internal_kv

    value = json.loads(internal_kv._internal_kv_get(key, namespace=NAMESPACE) or "null")
    kv_put(key, None)
    return value
