"""DQN's env runner: epsilon-greedy legal moves, and the n-step transitions that they make."""

from typing import Any

import numpy as np
from ray.rllib.core.columns import Columns

from sparring.core.arrays import Floats, Ints
from sparring.core.jit import allocating
from sparring.players.player import Turns
from sparring.players.sampling import epsilon_greedy
from sparring.trainers.algorithms.dqn.settings import DQNSettings
from sparring.trainers.config.schedule import value_at
from sparring.trainers.learning.module import LEGAL
from sparring.trainers.rollout.buffer import TERMINATED, TRUNCATED, ColumnBatch, Trajectories
from sparring.trainers.rollout.env_runner import BatchedEnvRunner

NEXT_LEGAL, DISCOUNTS = "next_legal_actions", "discounts"


class DQNEnvRunner(BatchedEnvRunner):
    hyperparameters: DQNSettings

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.horizon = self.hyperparameters.n_step

    def act(self, turns: Turns, inputs: ColumnBatch) -> ColumnBatch:
        best = self.evaluator(inputs[Columns.OBS], inputs[LEGAL])[0].argmax(axis=1)
        epsilon = value_at(self.hyperparameters.epsilon, self.request.elapsed)
        return {Columns.ACTIONS: epsilon_greedy(best, inputs[LEGAL], epsilon, turns.move_seeds)}

    def postprocess(self, trajectories: Trajectories) -> ColumnBatch:
        """Make n-step transitions between turns of the same seat, so that no sign is flipped."""
        columns, rewards, successors, ready = trajectories
        starts, gamma = np.flatnonzero(ready), self.hyperparameters.gamma
        returns, discounts, ends = n_step_returns(rewards, successors, starts, self.horizon, gamma)
        return {key: column[starts] for key, column in columns.items()} | {
            Columns.REWARDS: returns,
            DISCOUNTS: discounts,
            Columns.NEXT_OBS: columns[Columns.OBS][ends],
            NEXT_LEGAL: columns[LEGAL][ends],
        }


@allocating
def n_step_returns(
    rewards: Floats, successors: Ints, starts: Ints, n_step: int, gamma: float
) -> tuple[Floats, Floats, Ints]:
    """Return each start's discounted rewards, and the discount and index to bootstrap with.

    The discount is 0 if the game has terminated on the way.
    """
    returns, discounts = np.zeros(len(starts), np.float32), np.ones(len(starts), np.float32)
    ends = starts.copy()
    for index in range(len(starts)):
        for _ in range(n_step):
            successor = successors[ends[index]]
            if successor == TRUNCATED:
                break
            returns[index] += discounts[index] * rewards[ends[index]]
            if successor == TERMINATED:
                discounts[index] = 0.0
                break
            discounts[index] *= gamma
            ends[index] = successor
    return returns, discounts, ends
