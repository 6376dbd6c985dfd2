"""DQN adds each batch to its replay, and learns from a sample of all that it holds."""

import numpy as np
from ray.rllib.core.columns import Columns

from sparring.envs.arrays import Array
from sparring.trainers.dqn.learner import DQNLearner
from sparring.trainers.dqn.runner import DQNRunner
from sparring.trainers.replay import Replaying
from sparring.trainers.schedule import value_at


class SelfPlayDQN(Replaying):
    runner_class = DQNRunner
    learner_class = DQNLearner

    def learn(self, columns: dict[str, Array]) -> dict[str, float]:
        dqn, fresh = self.config.settings.dqn, len(columns[Columns.OBS])
        self.replay.add(columns)
        figures = {"epsilon": value_at(dqn.epsilon, self.progress), "replay_size": len(self.replay)}
        if len(self.replay) < dqn.warmup_steps:
            return figures
        count = max(int(fresh * dqn.reuse), 1)
        random = np.random.default_rng([self.config.settings.seed, self.steps])
        ages = random.integers(len(self.replay), size=count)
        return figures | self.replay_figures(ages, fresh) | self.update(self.replay.take(ages))
