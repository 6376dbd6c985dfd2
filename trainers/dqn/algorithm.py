"""DQN adds each batch to its replay, and learns from a sample of all that it holds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from ray.rllib.core.columns import Columns

from sparring.envs.arrays import Array
from sparring.trainers.algorithm import SelfPlay
from sparring.trainers.dqn.learner import DQNLearner
from sparring.trainers.dqn.replay import Replay
from sparring.trainers.dqn.runner import DQNRunner
from sparring.trainers.schedule import value_at


class SelfPlayDQN(SelfPlay):
    runner_class = DQNRunner
    learner_class = DQNLearner

    def setup(self, config: Any) -> None:
        super().setup(config)
        self.replay = Replay(config.settings.dqn.capacity)

    def learn(self, columns: dict[str, Array]) -> dict[str, float]:
        dqn, fresh = self.config.settings.dqn, len(columns[Columns.OBS])
        self.replay.add(columns)
        figures = {"epsilon": value_at(dqn.epsilon, self.progress), "replay_size": len(self.replay)}
        if len(self.replay) < dqn.warmup_steps:
            return figures
        count = max(int(fresh * dqn.reuse), 1)
        random = np.random.default_rng([self.config.settings.seed, self.steps])
        ages = random.integers(len(self.replay), size=count)
        figures |= {"replay_age": float(ages.mean()), "replay_reuse": count / fresh}
        return figures | self.update(self.replay.take(ages))

    def memory(self) -> dict[str, Array]:
        return self.replay.contents()

    def load_memory(self, memory: Mapping[str, Array]) -> None:
        self.replay.add(memory)
