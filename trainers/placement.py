"""Where RLlib puts runners and learners.

RLlib has no setting for that, so two of its names are replaced while an algorithm is built.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import ray
from ray.rllib.algorithms import algorithm
from ray.rllib.core.learner import learner_group
from ray.rllib.env.env_runner_group import EnvRunnerGroup
from ray.train.backend import BackendConfig
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


class SpreadRunners(EnvRunnerGroup):
    """Ray would fill one node before the next, and so could lose every runner at once."""

    def _make_worker(self, **options: Any) -> Any:
        self._remote_args["scheduling_strategy"] = "SPREAD"
        return super()._make_worker(**options)


class RunnersBeside(EnvRunnerGroup):
    """On the driver's machine, so that they can share its memory."""

    def _make_worker(self, **options: Any) -> Any:
        here = ray.get_runtime_context().get_node_id()
        self._remote_args["scheduling_strategy"] = NodeAffinitySchedulingStrategy(here, soft=False)
        return super()._make_worker(**options)


@contextlib.contextmanager
def our_placement() -> Iterator[None]:
    usual = algorithm.EnvRunnerGroup, learner_group._get_backend_config
    algorithm.EnvRunnerGroup = SpreadRunners
    # The usual backend has the learners meet at a port that is open on every interface.
    learner_group._get_backend_config = lambda _: BackendConfig()
    try:
        yield
    finally:
        algorithm.EnvRunnerGroup, learner_group._get_backend_config = usual
