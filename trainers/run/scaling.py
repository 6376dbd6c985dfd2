"""Adding runners in the middle of a run, as nodes join its cluster or other work leaves them."""

import logging
import time
from typing import Any

from sparring.infra.ray import capacity
from sparring.trainers.algorithms.base import SelfPlayAlgorithm
from sparring.trainers.algorithms.callbacks import SelfPlayCallback
from sparring.trainers.run.resources import free_runners, runners_for_cluster

CHECK_SECONDS = 2.0

log = logging.getLogger(__name__)


class ScalingCallback(SelfPlayCallback):
    """Keeps the number of runners at the default for the cluster as it is now, or above."""

    def __init__(self) -> None:
        self._check_at, self._written_off = 0.0, 0
        self._cores: list[int] = []

    def on_train_result(self, *, algorithm: SelfPlayAlgorithm, **_: Any) -> None:
        if time.monotonic() < self._check_at:
            return
        self._check_at, group = time.monotonic() + CHECK_SECONDS, algorithm.env_runner_group
        gone = sum(runner.is_gone for runner in group.runners)
        if (cores := capacity.other_nodes_cores()) != self._cores:
            # Runners that could not start are tried again only on a cluster that has changed.
            self._cores, self._written_off = cores, gone
        wanted = runners_for_cluster(algorithm.plan) - len(group.runners) + self._written_off
        starting = len(group.runners) - gone - len(group.in_service)  # which get free cores first
        if wanted > 0 and (room := free_runners(algorithm.settings) - starting) > 0:
            group.add_workers(min(wanted, room))
            log.warning("The cluster has more room. Workers: %d.", len(group.runners) - gone)
