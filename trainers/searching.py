"""A runner whose moves come from a search, and whose value targets rest on the search's values."""

import numpy as np
from ray.rllib.core.columns import Columns

from sparring.envs.arrays import Array, Floats
from sparring.envs.batch import Batch
from sparring.envs.seeds import derive
from sparring.players.player import Turns
from sparring.players.sampling import epsilon_greedy
from sparring.trainers.arena import Openings
from sparring.trainers.ledger import Chains, advantages
from sparring.trainers.module import LEGAL
from sparring.trainers.runner import BatchedRunner
from sparring.trainers.sections import SearchLearning

EXPLORATION_SALT = 1


class SearchingRunner(BatchedRunner):
    @property
    def own(self) -> SearchLearning:
        assert isinstance(self.settings.learning, SearchLearning)
        return self.settings.learning

    @property
    def horizon(self) -> int:
        return self.own.n_step

    @property
    def openings(self) -> Openings:
        return Openings(self.own.random_openings, self.own.opening_steps)

    def explored(self, places: Array, turns: Turns, columns: dict[str, Array]) -> Array:
        seeds = derive(turns.move_seeds, EXPLORATION_SALT)
        return epsilon_greedy(places, columns[LEGAL], self.own.epsilon, seeds)

    def earnings(self, batch: Batch, rewards: Floats) -> Floats:
        """As in the search, two seats play for the result alone."""
        if batch.game.seats == 1:
            return rewards
        results: Floats = (batch.scores * batch.over)[:, None] * np.array([1.0, -1.0])
        return results

    def digest(self, chains: Chains) -> dict[str, Array]:
        """A value's target is a TD(lambda) mean of the search's, later ones and the result."""
        own, columns = self.own, dict(chains.columns)
        values = columns.pop(Columns.VF_PREDS)
        gains = advantages(chains.rewards, values, chains.successors, own.gamma, own.td_lambda)
        columns[Columns.VALUE_TARGETS] = values + np.float32(own.td_lambda) * gains
        del columns[Columns.ACTIONS]
        return {key: column[chains.ready] for key, column in columns.items()}
