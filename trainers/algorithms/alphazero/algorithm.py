"""AlphaZero's config and algorithm: it learns from recent steps, under random symmetries."""

from ray.rllib.core.columns import Columns

from sparring.trainers.algorithms.alphazero.learner import AlphaZeroLearner
from sparring.trainers.algorithms.alphazero.runner import AlphaZeroEnvRunner
from sparring.trainers.algorithms.alphazero.settings import AlphaZeroSettings
from sparring.trainers.algorithms.gradient_descent import GradientDescentAlgorithm
from sparring.trainers.config.algorithm_config import SelfPlayConfig
from sparring.trainers.learning.module import LEGAL
from sparring.trainers.rollout.request import SampleRequest


class AlphaZeroConfig(SelfPlayConfig):
    """The config of AlphaZero with Gumbel search, for a game without hidden information."""

    algorithm = "alphazero"
    rllib_names = SelfPlayConfig.rllib_names | {
        "td_lambda": "lambda_",
        "value_weight": "vf_loss_coeff",
    }

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class or AlphaZero)


class AlphaZero(GradientDescentAlgorithm):
    config_class = AlphaZeroConfig
    runner_class = AlphaZeroEnvRunner
    learner_class = AlphaZeroLearner

    hyperparameters: AlphaZeroSettings

    def train_policy(self, request: SampleRequest) -> dict[str, float]:
        params, replay, played = self.hyperparameters, self.replay_buffer, self.sample(request)
        replay.add(played)
        fresh, random = len(played[Columns.OBS]), self.replay_random()
        ages = replay.spaced_ages(fresh, params.reuse, random)
        batch = replay.take(ages)
        if params.augment and (symmetries := request.game.symmetries):
            which = random.integers(len(symmetries.actions), size=len(ages))
            transformed = symmetries.turn(batch[Columns.OBS], batch[LEGAL], which)
            batch[Columns.OBS], batch[LEGAL] = transformed
        return replay.metrics(ages, fresh) | self.update(batch, request)
