"""Spreading independent jobs over Ray workers."""

import itertools
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, TypeVar

from sparring.infra.capacity import cluster_cores, require_cores
from sparring.infra.cluster import ray_session, usable_cores

Job = TypeVar("Job")
Result = TypeVar("Result")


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
        for job, needed in waiting:
            yield job, function(job, *(inputs[index] for index in needed))
        return

    import ray

    with ray_session(len(first), address) as shared:  # no more workers than jobs
        workers = max(cluster_cores(), 1) if workers is None else len(first)
        require_cores(workers, shared)
        task: Any = ray.remote(scheduling_strategy="SPREAD")(function)
        stored = [ray.put(value) for value in inputs]
        running: dict[Any, Job] = {}
        try:
            while True:
                for job, needed in itertools.islice(waiting, workers - len(running)):
                    running[task.remote(job, *(stored[index] for index in needed))] = job
                if not running:
                    return
                (finished,), _ = ray.wait(list(running))
                yield running.pop(finished), ray.get(finished)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error  # as if the job had run here
        finally:
            for unwanted in running:
                ray.cancel(unwanted, force=True)
