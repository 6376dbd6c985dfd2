"""An env runner whose moves come from a search, and whose value targets rest on its values."""

from typing import Any

import numpy as np
from ray.rllib.core.columns import Columns

from sparring.core.arrays import Array, Floats
from sparring.core.seeds import derive
from sparring.envs.game import Batch
from sparring.players.player import Turns
from sparring.players.sampling import epsilon_greedy
from sparring.trainers.config.hyperparameters import SearchHyperparameters
from sparring.trainers.rollout.buffer import ColumnBatch, Trajectories, gae
from sparring.trainers.rollout.env_runner import BatchedEnvRunner
from sparring.trainers.rollout.games import RandomOpenings

EXPLORATION_SALT = 1


class SearchEnvRunner(BatchedEnvRunner):
    hyperparameters: SearchHyperparameters

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        params = self.hyperparameters
        self.horizon = params.n_step
        self.openings = RandomOpenings(params.random_openings, params.opening_steps)

    def explore(self, best: Array, turns: Turns, legal: Array) -> Array:
        """Return the search's choices, as indices into `legal`, with some made at random."""
        seeds = derive(turns.move_seeds, EXPLORATION_SALT)
        return epsilon_greedy(best, legal, self.hyperparameters.epsilon, seeds)

    def shape_rewards(self, batch: Batch, rewards: Floats) -> Floats:
        """Where only the winner counts, reward the result alone, as the search does."""
        if not batch.game.is_win_loss:
            return rewards
        results: Floats = (batch.scores * batch.over)[:, None] * np.array([1.0, -1.0])
        return results

    def postprocess(self, trajectories: Trajectories) -> ColumnBatch:
        """Make each value target the TD(lambda) return over the search's values."""
        columns, rewards, successors, ready = trajectories
        params, values = self.hyperparameters, columns.pop(Columns.VF_PREDS)
        advantages = gae(rewards, values, successors, params.gamma, params.td_lambda)
        columns[Columns.VALUE_TARGETS] = values + np.float32(params.td_lambda) * advantages
        del columns[Columns.ACTIONS]
        return {key: column[ready] for key, column in columns.items()}
