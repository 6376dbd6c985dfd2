"""PPO's config and algorithm: it learns from each batch once it is gathered, and then drops it."""

from typing import Any, ClassVar

from sparring.trainers.algorithms.gradient_descent import GradientDescentAlgorithm
from sparring.trainers.algorithms.ppo.learner import PPOLearner
from sparring.trainers.algorithms.ppo.runner import PPOEnvRunner
from sparring.trainers.config.algorithm_config import SelfPlayConfig
from sparring.trainers.rollout.request import SampleRequest


class SelfPlayPPOConfig(SelfPlayConfig):
    """The config of PPO with action masks, in a league of its own snapshots."""

    algorithm = "ppo"
    rllib_names = SelfPlayConfig.rllib_names | {
        "gae_lambda": "lambda_",
        "clip": "clip_param",
        "entropy": "entropy_coeff",
        "value_weight": "vf_loss_coeff",
    }
    fixed: ClassVar[dict[str, Any]] = {
        "use_critic": True,
        "use_gae": True,
        "use_kl_loss": False,
        "kl_coeff": 0.0,
        "vf_clip_param": float("inf"),
        "shuffle_batch_per_epoch": True,
    }

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class or SelfPlayPPO)


class SelfPlayPPO(GradientDescentAlgorithm):
    config_class = SelfPlayPPOConfig
    runner_class = PPOEnvRunner
    learner_class = PPOLearner

    def train_policy(self, request: SampleRequest) -> dict[str, float]:
        batch = self.sample(request)
        return self.update(batch, request)
