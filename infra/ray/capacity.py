"""Checking that the Ray cluster has the CPUs and GPUs that a command needs."""

import contextlib
import logging
import math
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from sparring.infra.errors import ServiceError

STARTED_PREFIX = "Starting work"
"""Prefix of the line that is logged once all checks have passed. A job's client looks for it."""
RETURN_SECONDS = 5.0

Result = TypeVar("Result")

log = logging.getLogger(__name__)


def cluster_total(resource: str = "CPU") -> int:
    """Return how much of a resource the cluster has now, whether or not it is in use."""
    import ray

    return int(ray.cluster_resources().get(resource, 0))


@contextlib.contextmanager
def returning_cores() -> Iterator[None]:
    """After the block, wait a little for Ray to count its cores as free, which it is slow to do."""
    import ray

    free = ray.available_resources().get("CPU", 0)
    yield
    deadline = time.monotonic() + RETURN_SECONDS
    while ray.available_resources().get("CPU", 0) < free and time.monotonic() < deadline:
        time.sleep(0.05)


def other_nodes_cores() -> list[int]:
    """Return the CPUs of each live node that offers any, other than this process's own."""
    import ray

    here = ray.get_runtime_context().get_node_id()
    others = (node for node in ray.nodes() if node["Alive"] and node["NodeID"] != here)
    return [cores for node in others if (cores := int(node["Resources"].get("CPU", 0)))]


def local_node_cores() -> int:
    """Return the number of CPUs that this process's own node offers."""
    import ray

    here = ray.get_runtime_context().get_node_id()
    return sum(int(n["Resources"].get("CPU", 0)) for n in ray.nodes() if n["NodeID"] == here)


def autoscaler_limit(resource: str) -> int:
    """Return how much of a resource the autoscaler's limits allow, or 0 if they are unknown.

    Only version 2 of the autoscaler publishes its limits, and Ray has no public call to read them.
    The private one is used for safety: without the limits, a request that would hang for ever could
    not be told from one that only has to wait.
    """
    from ray._private.state import state

    return int((state.get_max_resources_from_cluster_config() or {}).get(resource, 0))


def run_on_nodes(function: Callable[[], Result], resource: str = "") -> list[tuple[str, Result]]:
    """Call `function` on each node, or each with `resource`, and return (address, result) pairs."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    alive = (node for node in ray.nodes() if node["Alive"])
    nodes = [node for node in alive if not resource or node["Resources"].get(resource)]
    strategies = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=True) for node in nodes]
    task = ray.remote(num_cpus=0)(lambda: function())
    results = ray.get(
        [task.options(scheduling_strategy=strategy).remote() for strategy in strategies]
    )
    return list(zip((node["NodeManagerAddress"] for node in nodes), results, strict=True))


def can_grow() -> bool:
    """Return whether the autoscaler may add nodes, of which nothing is known yet."""
    return any(autoscaler_limit(resource) > cluster_total(resource) for resource in ("CPU", "GPU"))


def gpus_for(workers: int, share: float) -> int:
    """Return the GPUs needed to give each worker that share of one. No share spans two."""
    return math.ceil(workers / int(1 / share)) if share else 0


def require(
    workers: int, learners: int = 0, gpus: int = 0, shared: bool = False, worker_gpus: int = 0
) -> None:
    """Raise if the cluster can never meet a request, and warn if the request has to wait.

    Ray itself would wait for ever.

    A worker takes a core, and a learner a core or one of the `gpus`. The workers share
    `worker_gpus` more. Only on a `shared` cluster can other work be in the way.
    """
    users = _plural(workers, "worker")
    if learners:
        users += f" and {_plural(learners, 'learner')}"
    advice = "Lower --workers or num_learners" if learners else "Lower --workers"
    needs = [
        ("CPU", "core", workers + learners - gpus, users, advice),
        ("GPU", "GPU", gpus, _plural(gpus, "learner"), "Set device=auto, lower num_learners"),
    ]
    if worker_gpus:
        needs[1] = "GPU", "GPU", gpus + worker_gpus, users, "Lower gpus_per_runner or --workers"
    messages = [_wait_message(*need, shared) for need in needs if need[2]]
    for message in filter(None, messages):
        log.warning(message)
    log.info("%s with %s.", STARTED_PREFIX, users)


def _wait_message(
    resource: str, unit: str, count: int, users: str, advice: str, shared: bool
) -> str:
    """Return a message on what the request must wait for, or "". Raise if it can never be met."""
    import ray

    now, wanted = cluster_total(resource), _plural(count, unit)
    if count <= now:
        free = int(ray.available_resources().get(resource, 0)) if shared else now
        return f"Waiting for other work to end: {wanted} wanted, {free:,} free." * (count > free)
    if count <= (limit := autoscaler_limit(resource)):
        return f"Waiting for the autoscaler: {wanted} wanted, and the cluster has {now:,}."
    grown = f", and at most {limit:,} after autoscaling" if limit > now else ""
    raise ServiceError(
        f"{users} would take {wanted}, and the cluster has {now:,}{grown}. {advice}, or add nodes."
    )


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
