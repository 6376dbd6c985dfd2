"""Moves drawn from the policy, and their advantages."""

import numpy as np
from ray.rllib.core.columns import Columns

from sparring.envs.arrays import Array
from sparring.players.player import Turns
from sparring.players.sampling import draw
from sparring.trainers.ledger import Chains, advantages
from sparring.trainers.runner import BatchedRunner


class PPORunner(BatchedRunner):
    def decide(self, turns: Turns, columns: dict[str, Array]) -> dict[str, Array]:
        logits, values = self.forward(columns)
        chances = logits.softmax(dim=1).numpy()
        places = draw(chances, turns.move_seeds)
        return {
            Columns.ACTIONS: places,
            Columns.ACTION_LOGP: np.log(chances[np.arange(len(places)), places]),
            Columns.VF_PREDS: (values * self.network.unit).numpy(),
        }

    def digest(self, chains: Chains) -> dict[str, Array]:
        ppo, columns = self.settings.ppo, dict(chains.columns)
        values = columns.pop(Columns.VF_PREDS)
        gains = advantages(chains.rewards, values, chains.successors, ppo.gamma, ppo.gae_lambda)
        columns |= {Columns.ADVANTAGES: gains, Columns.VALUE_TARGETS: gains + values}
        return {key: column[chains.ready] for key, column in columns.items()}
