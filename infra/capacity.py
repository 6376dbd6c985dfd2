"""Whether the Ray cluster that this process has joined has room for so many workers."""

import logging

from sparring.infra.errors import ServiceError

ADMITTED = "Starting work"
"""Begins the line that is logged once nothing more can be refused."""

log = logging.getLogger(__name__)


def present(resource: str = "CPU") -> int:
    import ray

    return int(ray.cluster_resources().get(resource, 0))


def nodes_with_cores() -> int:
    import ray

    return sum(node["Alive"] and node["Resources"].get("CPU", 0) >= 1 for node in ray.nodes())


def cores_here() -> int:
    """Those that this process's own node offers."""
    import ray

    here = ray.get_runtime_context().get_node_id()
    return sum(int(n["Resources"].get("CPU", 0)) for n in ray.nodes() if n["NodeID"] == here)


def most(resource: str) -> int:
    """As the autoscaler's limits allow. Only its version 2 publishes them."""
    from ray._private.state import state

    return int((state.get_max_resources_from_cluster_config() or {}).get(resource, 0))


def require(workers: int, learners: int = 0, gpus: int = 0, shared: bool = False) -> None:
    """Refuse what can never be met, since Ray would wait for it for ever, and say if it waits.

    A worker takes a core, and a learner a core or a GPU. Only on a `shared` cluster can other
    work be in the way.
    """
    takers = _counted(workers, "worker") + (
        f" and {_counted(learners, 'learner')}" * bool(learners)
    )
    fewer = "--workers or num_learners" if learners else "--workers"
    needs = [
        ("CPU", "core", workers + learners - gpus, takers, fewer),
        ("GPU", "GPU", gpus, _counted(gpus, "learner"), "num_learners"),
    ]
    waits = [_wait(*need, shared) for need in needs if need[2]]
    for wait in filter(None, waits):
        log.warning(wait)
    log.info("%s with %s.", ADMITTED, takers)


def _wait(resource: str, unit: str, count: int, takers: str, setting: str, shared: bool) -> str:
    """What the request has to wait for, if anything."""
    import ray

    now, wanted = present(resource), _counted(count, unit)
    if count <= now:
        free = int(ray.available_resources().get(resource, 0)) if shared else now
        return f"Waiting for other work to end: {wanted} wanted, {free:,} free." * (count > free)
    if count <= (limit := most(resource)):
        return f"Waiting for the autoscaler: {wanted} wanted, and the cluster has {now:,}."
    grown = f", and at most {limit:,} after autoscaling" if limit > now else ""
    raise ServiceError(
        f"{takers} would take {wanted}, and the cluster has {now:,}{grown}. "
        f"Lower {setting}, or add nodes."
    )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
