"""Whether the Ray cluster that this process has joined has cores for so many workers."""

import logging

from sparring.infra.errors import ServiceError

log = logging.getLogger(__name__)


def cluster_cores() -> int:
    import ray

    return int(ray.cluster_resources().get("CPU", 0))


def require_cores(workers: int, shared: bool = False) -> None:
    """Refuse what can never be met, since Ray would wait for it for ever, and say if it waits.

    Only on a cluster that is `shared` can other work be in the way.
    """
    import ray

    present = cluster_cores()
    if workers > present:
        most = max(present, _most_cores())
        if workers > most:
            grown = f", and at most {most:,} after autoscaling" if most > present else ""
            raise ServiceError(
                f"{workers:,} workers need a core each, and the cluster has {present:,}{grown}. "
                "Lower --workers, or add nodes."
            )
        log.warning("Waiting for the autoscaler: the cluster has %d cores of %d.", present, workers)
    elif shared and workers > (free := int(ray.available_resources().get("CPU", 0))):
        log.warning("Other work holds the cluster's cores: %d of %d are free.", free, workers)


def _most_cores() -> int:
    """As the autoscaler's limits allow. Only its version 2 publishes them."""
    from ray._private.state import state

    return int((state.get_max_resources_from_cluster_config() or {}).get("CPU", 0))
