"""DQN's config and algorithm: each batch joins the replay buffer, of which a sample is learned."""

from typing import Any, ClassVar

from ray.rllib.core.columns import Columns

from sparring.trainers.algorithms.dqn.learner import DQNLearner
from sparring.trainers.algorithms.dqn.runner import DQNEnvRunner
from sparring.trainers.algorithms.dqn.settings import DQNSettings
from sparring.trainers.algorithms.gradient_descent import GradientDescentAlgorithm
from sparring.trainers.config.algorithm_config import SelfPlayConfig
from sparring.trainers.config.schedule import value_at
from sparring.trainers.rollout.request import SampleRequest


class SelfPlayDQNConfig(SelfPlayConfig):
    """The config of DQN with action masks, in a league of its own snapshots."""

    algorithm = "dqn"
    rllib_names = SelfPlayConfig.rllib_names | {
        "double": "double_q",
        "target_rate": "tau",
        "warmup_steps": "num_steps_sampled_before_learning_starts",
        "reuse": "training_intensity",
    }
    fixed: ClassVar[dict[str, Any]] = {"num_atoms": 1, "noisy": False, "td_error_loss_fn": "mse"}

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class or SelfPlayDQN)

    def training(self, **settings: Any) -> "SelfPlayDQNConfig":
        """Also take the `capacity` from RLlib's `replay_buffer_config`. The buffer is uniform."""
        for key, value in settings.pop("replay_buffer_config", {}).items():
            if key == "capacity":
                self.capacity = value
            elif (key, value) != ("type", "EpisodeReplayBuffer"):
                raise self._refusal(f"replay_buffer_config.{key}", value)
        return super().training(**settings)


class SelfPlayDQN(GradientDescentAlgorithm):
    config_class = SelfPlayDQNConfig
    runner_class = DQNEnvRunner
    learner_class = DQNLearner

    hyperparameters: DQNSettings

    def train_policy(self, request: SampleRequest) -> dict[str, float]:
        params, replay, transitions = self.hyperparameters, self.replay_buffer, self.sample(request)
        replay.add(transitions)
        metrics = {"epsilon": value_at(params.epsilon, request.elapsed), "replay_size": len(replay)}
        if len(replay) < params.warmup_steps:
            return metrics
        fresh = len(transitions[Columns.OBS])
        ages = self.replay_random().integers(len(replay), size=max(int(fresh * params.reuse), 1))
        return metrics | replay.metrics(ages, fresh) | self.update(replay.take(ages), request)
