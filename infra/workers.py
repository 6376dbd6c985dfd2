"""Spreading independent jobs over Ray workers."""

import functools
import itertools
import os
import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, TypeVar

from sparring.infra.capacity import present, require
from sparring.infra.cluster import ray_session, usable_cores

Job = TypeVar("Job")
Result = TypeVar("Result")

SETTLING_SECONDS = 1.0


def run_jobs(
    function: Callable[..., Result],
    jobs: Iterable[tuple[Job, Sequence[int]]],
    inputs: Sequence[Any],
    workers: int | None,
    address: str | None = None,
) -> Generator[tuple[Job, Result], None, None]:
    """Yield `job, function(job, *needed inputs)` for each `(job, indices of inputs)`, as they end.

    Each input goes to Ray's object store once, however many jobs need it, so workers need no
    shared disk. With 0 workers the jobs run in this process, and Ray does not start. With None,
    there is a worker for each core of the cluster. A job whose worker dies is run again, and
    closing the generator stops those that are still running.
    """
    waiting = iter(jobs)
    first = list(itertools.islice(waiting, usable_cores() if workers is None else workers))
    waiting = itertools.chain(first, waiting)
    if not first:
        require(0)
        for job, needed in waiting:
            yield job, function(job, *(inputs[index] for index in needed))
        return

    import ray

    outlasts = ray.is_initialized()  # otherwise, the jobs end with the session
    with ray_session(len(first), address) as shared:  # no more workers than jobs
        workers = max(present(), 1) if workers is None else len(first)
        require(workers, shared=shared)
        task: Any = ray.remote(scheduling_strategy="SPREAD")(_on_one_thread)
        stored = [ray.put(value) for value in inputs]
        running: dict[Any, Job] = {}
        try:
            while True:
                for job, needed in itertools.islice(waiting, workers - len(running)):
                    running[task.remote(function, job, *(stored[index] for index in needed))] = job
                if not running:
                    return
                (finished,), _ = ray.wait(list(running))
                yield running.pop(finished), ray.get(finished)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error  # as if the job had run here
        finally:
            if outlasts and running:
                _cancel(list(running))


def _cancel(tasks: list[Any]) -> None:
    """Cancelling a task that is just on its way to a worker can make Ray abort this process."""
    import ray

    _, unfinished = ray.wait(tasks, num_returns=len(tasks), timeout=SETTLING_SECONDS)
    for task in unfinished:
        ray.cancel(task, force=True)


@functools.cache
def keep_to_one_thread() -> None:
    """A worker has one core. Ray sees to that only where OMP_NUM_THREADS is not set already."""
    from threadpoolctl import threadpool_limits

    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    threadpool_limits(1)  # for the libraries that have read those already
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


def _on_one_thread(function: Callable[..., Result], *arguments: Any) -> Result:
    keep_to_one_thread()
    return function(*arguments)
