"""AlphaZero learns from a window of recent steps, each time seen through another symmetry."""

import numpy as np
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
        """A step is learned from when it passes each of `reuse` ages, and so never more often."""
        own, fresh = self.config.settings.alphazero, len(columns[Columns.OBS])
        self.replay.add(columns)
        marks = np.arange(own.reuse) * (own.capacity // own.reuse)
        ages = (marks[:, None] + np.arange(fresh)).ravel()
        random = np.random.default_rng([self.config.settings.seed, self.steps])
        ages = random.permutation(ages[ages < len(self.replay)])
        batch = self.replay.take(ages)
        if own.augment and (symmetries := self.game.symmetries):
            which = random.integers(len(symmetries.actions), size=len(ages))
            batch[Columns.OBS], batch[LEGAL] = symmetries.turn(
                batch[Columns.OBS], batch[LEGAL], which
            )
        return self.replay_figures(ages, fresh) | self.update(batch)
