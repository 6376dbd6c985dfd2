"""AlphaZero learns from a window of recent steps, each time seen through another symmetry."""

from ray.rllib.core.columns import Columns

from sparring.envs.arrays import Array
from sparring.trainers.alphazero.learner import AlphaZeroLearner
from sparring.trainers.alphazero.runner import AlphaZeroRunner
from sparring.trainers.module import LEGAL
from sparring.trainers.replay import Replaying


class AlphaZero(Replaying):
    runner_class = AlphaZeroRunner
    learner_class = AlphaZeroLearner

    def learn(self, columns: dict[str, Array]) -> dict[str, float]:
        own = self.config.settings.alphazero
        batch, figures, random = self.revisit(columns, own.reuse)
        if own.augment and (symmetries := self.game.symmetries):
            which = random.integers(len(symmetries.actions), size=len(batch[LEGAL]))
            batch[Columns.OBS], batch[LEGAL] = symmetries.turn(
                batch[Columns.OBS], batch[LEGAL], which
            )
        return figures | self.update(batch)
