"""The config of afterstate learning, and its algorithm for a network, which learns online."""

import pkgutil
from typing import Any

from sparring.trainers.algorithms.afterstate.learner import AfterstateLearner
from sparring.trainers.algorithms.afterstate.runner import AfterstateEnvRunner
from sparring.trainers.algorithms.afterstate.settings import TABLES_PATH, AfterstateSettings
from sparring.trainers.algorithms.gradient_descent import GradientDescentAlgorithm
from sparring.trainers.config.algorithm_config import SelfPlayConfig
from sparring.trainers.rollout.request import SampleRequest


class AfterstateConfig(SelfPlayConfig):
    """The config of TD learning on afterstates. With `kind="tuples"`, the model is tables."""

    algorithm = "afterstate"
    rllib_names = SelfPlayConfig.rllib_names | {"td_lambda": "lambda_"}

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class or AfterstateTD)

    @property
    def algo_class(self) -> Any:
        """The algorithm's class. Tables have one of their own, since they need no learner."""
        chosen = vars(self)["algo_class"]
        has_tables = self.network_settings().get("kind") == AfterstateSettings.exclusive_network
        return (
            pkgutil.resolve_name(TABLES_PATH) if has_tables and chosen is AfterstateTD else chosen
        )

    @algo_class.setter
    def algo_class(self, algo_class: Any) -> None:
        self.__dict__["algo_class"] = algo_class  # where RLlib looks for it


class AfterstateTD(GradientDescentAlgorithm):
    config_class = AfterstateConfig
    runner_class = AfterstateEnvRunner
    learner_class = AfterstateLearner

    def train_policy(self, request: SampleRequest) -> dict[str, float]:
        return self.update(self.sample(request), request)
