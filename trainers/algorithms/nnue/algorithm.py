"""The config and algorithm of NNUE training: quiet positions go through the replay buffer."""

from typing import Any

from ray.rllib.core.columns import Columns

from sparring.players.engines.nnue.evaluation import packed_views
from sparring.players.networks.network import no_actions
from sparring.trainers.algorithms.gradient_descent import GradientDescentAlgorithm
from sparring.trainers.algorithms.nnue.learner import NNUELearner
from sparring.trainers.algorithms.nnue.runner import QUIET, NNUEEnvRunner
from sparring.trainers.config.algorithm_config import SelfPlayConfig
from sparring.trainers.learning.module import LEGAL
from sparring.trainers.rollout.request import SampleRequest


class NNUEConfig(SelfPlayConfig):
    """The config of the chess engine's training. Its network has one hidden layer, of 64."""

    algorithm = "nnue"
    rllib_names = SelfPlayConfig.rllib_names | {"td_lambda": "lambda_"}

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class or NNUETraining)

    def network_settings(self) -> dict[str, Any]:
        return {"kind": "nnue", "hidden": [64]} | super().network_settings()


class NNUETraining(GradientDescentAlgorithm):
    config_class = NNUEConfig
    runner_class = NNUEEnvRunner
    learner_class = NNUELearner

    def train_policy(self, request: SampleRequest) -> dict[str, float]:
        replay, played = self.replay_buffer, self.sample(request)
        if not (fresh := int(played[QUIET].sum())):
            return {}
        replay.add(
            {key: played[key][played[QUIET]] for key in (Columns.OBS, Columns.VALUE_TARGETS)}
        )
        ages = replay.spaced_ages(fresh, self.hyperparameters.reuse, self.replay_random())
        batch = replay.take(ages)
        batch |= {Columns.OBS: packed_views(batch[Columns.OBS]), LEGAL: no_actions(len(ages))}
        return replay.metrics(ages, fresh) | self.update(batch, request)
