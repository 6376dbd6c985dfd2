"""Moves found by search, with its improved policy and its values as the targets."""

import numpy as np
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns

from sparring.envs.arrays import Array, Floats
from sparring.envs.batch import Batch
from sparring.envs.seeds import derive
from sparring.players.player import Turns
from sparring.players.sampling import epsilon_greedy
from sparring.players.search import Effort, search
from sparring.trainers.arena import Openings
from sparring.trainers.ledger import Chains, advantages
from sparring.trainers.module import LEGAL
from sparring.trainers.runner import BatchedRunner

POLICY = "policy_targets"
EXPLORATION_SALT = 1


class AlphaZeroRunner(BatchedRunner):
    @property
    def horizon(self) -> int:
        return self.settings.alphazero.n_step

    @property
    def openings(self) -> Openings:
        return Openings(
            self.settings.alphazero.random_openings, self.settings.alphazero.opening_steps
        )

    def decide(self, turns: Turns, columns: dict[str, Array]) -> dict[str, Array]:
        own, game = self.settings.alphazero, turns.batch.game
        simulations = own.matching_rounds if game.simultaneous else own.simulations
        discount = self.settings.discount(game)
        effort = Effort(simulations, discount, own.candidates, True, own.trust, own.smoothing)
        verdict = search(turns, self.module[DEFAULT_MODULE_ID].network.judge, effort)
        seeds = derive(turns.move_seeds, EXPLORATION_SALT)
        places = epsilon_greedy(verdict.places, columns[LEGAL], own.epsilon, seeds)
        return {Columns.ACTIONS: places, POLICY: verdict.policy, Columns.VF_PREDS: verdict.values}

    def earnings(self, batch: Batch, rewards: Floats) -> Floats:
        """As in the search, two seats play for the result alone."""
        if batch.game.seats == 1:
            return rewards
        results: Floats = (batch.scores * batch.over)[:, None] * np.array([1.0, -1.0])
        return results

    def digest(self, chains: Chains) -> dict[str, Array]:
        """A value's target is a TD(lambda) mean of the search's, later ones and the result."""
        own, columns = self.settings.alphazero, dict(chains.columns)
        values = columns.pop(Columns.VF_PREDS)
        gains = advantages(chains.rewards, values, chains.successors, own.gamma, own.td_lambda)
        columns[Columns.VALUE_TARGETS] = values + np.float32(own.td_lambda) * gains
        del columns[Columns.ACTIONS]
        return {key: column[chains.ready] for key, column in columns.items()}
