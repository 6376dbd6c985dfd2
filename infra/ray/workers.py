"""Running independent tasks on Ray workers, with retries."""

import functools
import itertools
import os
import re
import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, TypeVar

from sparring.infra.errors import ServiceError
from sparring.infra.ray import relay
from sparring.infra.ray.capacity import cluster_total, require
from sparring.infra.ray.cluster import ray_session, usable_cores

Task = TypeVar("Task")
Result = TypeVar("Result")

CANCEL_DELAY_SECONDS = 1.0
RETRIES = 3
MISSING_MODULE = re.compile(r"System error: No module named (\S+)")  # of a pickled argument


def run_tasks(
    function: Callable[..., Result],
    tasks: Iterable[tuple[Task, Sequence[int]]],
    inputs: Sequence[Any],
    workers: int | None,
    address: str | None = None,
    on_driver_node: bool = False,
    retry: Callable[[Task, bool], Task] | None = None,
) -> Generator[tuple[Task, Result], None, None]:
    """Run `function(task, *its inputs)` for each task, and yield (task, result) as each ends.

    `tasks` has pairs of a task and the indices of its `inputs`. Each input goes to Ray's object
    store once, however many tasks need it, so workers need no shared disk. With 0 workers the tasks
    run in this process, and Ray does not start. With None, there is a worker for each core of the
    cluster. With `on_driver_node`, they run on this process's node and ask for no core, since other
    work holds them all. Closing the generator cancels the tasks that are still running.

    A task whose worker is lost is run again, `RETRIES` times at most. Or else `retry` is given the
    task, and whether its process crashed, and returns the task to run in its place.
    """
    waiting = iter(tasks)
    first = list(itertools.islice(waiting, usable_cores() if workers is None else workers))
    waiting = itertools.chain(first, waiting)
    if not first:
        if not on_driver_node:
            require(0)
        for task, needed in waiting:
            yield task, function(task, *(inputs[index] for index in needed))
        return

    import ray

    errors = ray.exceptions
    ray_outlives = ray.is_initialized()  # if it does not, the tasks end with the session
    # No more workers than tasks.
    with ray_session(len(first), address) as shared, relay.log_worker_warnings():
        workers = max(cluster_total(), 1) if workers is None else len(first)
        if not on_driver_node:
            require(workers, shared=shared)
        placement = beside_the_driver() if on_driver_node else {"scheduling_strategy": "SPREAD"}
        remote_task: Any = ray.remote(**placement, max_retries=0 if retry else RETRIES)(_run_task)
        input_refs = [ray.put(value) for value in inputs]
        running: dict[Any, tuple[Task, Sequence[int]]] = {}

        def start(task: Task, needed: Sequence[int]) -> None:
            ref = remote_task.remote(function, task, *(input_refs[index] for index in needed))
            running[ref] = task, needed

        try:
            while True:
                for task, needed in itertools.islice(waiting, workers - len(running)):
                    start(task, needed)
                if not running:
                    return
                (finished,), _ = ray.wait(list(running))
                task, needed = running.pop(finished)
                try:
                    result = ray.get(finished)
                except errors.RayTaskError as error:
                    if missing := MISSING_MODULE.search(str(error.cause)):
                        raise ServiceError(
                            f"A worker cannot import {missing[1]}. Install that on every node, or "
                            "play here with 0 workers."
                        ) from None
                    raise error.cause from error  # as if the task had run here
                except errors.RayError as error:
                    if retry is None or isinstance(error, errors.RaySystemError):
                        raise
                    start(retry(task, isinstance(error, errors.WorkerCrashedError)), needed)
                else:
                    yield task, result
        finally:
            if ray_outlives and running:
                _cancel(list(running))


def beside_the_driver() -> dict[str, Any]:
    """Return the options of `ray.remote` that pin work to this node, where it takes no core."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return {"scheduling_strategy": here, "num_cpus": 0}


def _cancel(refs: list[Any]) -> None:
    """Cancel tasks, after a short wait.

    Cancelling a task that is just on its way to a worker can make Ray abort this process.
    """
    import ray

    _, unfinished = ray.wait(refs, num_returns=len(refs), timeout=CANCEL_DELAY_SECONDS)
    for ref in unfinished:
        ray.cancel(ref, force=True)


@functools.cache
def limit_to_one_thread() -> None:
    """Limit this worker's numerical libraries to one thread, since it has one core.

    Ray does so only where OMP_NUM_THREADS is not set already.
    """
    from threadpoolctl import threadpool_limits

    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    threadpool_limits(1)  # for the libraries that have read those already
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


def _run_task(function: Callable[..., Result], *arguments: Any) -> Result:
    limit_to_one_thread()
    relay.forward_warnings()
    return function(*arguments)
