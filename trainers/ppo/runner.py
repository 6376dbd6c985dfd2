"""Moves drawn from the policy, and their advantages."""

import numpy as np
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from torch import Tensor

from sparring.envs.arrays import Array, Floats, Ints
from sparring.envs.compiled import allocating
from sparring.players.sampling import draw
from sparring.trainers.ledger import ENDED, Chains
from sparring.trainers.runner import BatchedRunner


class PPORunner(BatchedRunner):
    def decide(self, logits: Tensor, values: Tensor, legal: Array, seeds: Ints) -> dict[str, Array]:
        chances = logits.softmax(dim=1).numpy()
        places = draw(chances, seeds)
        return {
            Columns.ACTIONS: places,
            Columns.ACTION_LOGP: np.log(chances[np.arange(len(places)), places]),
            Columns.VF_PREDS: (values * self.module[DEFAULT_MODULE_ID].network.unit).numpy(),
        }

    def digest(self, chains: Chains) -> dict[str, Array]:
        ppo, columns = self.settings.ppo, dict(chains.columns)
        values = columns.pop(Columns.VF_PREDS)
        gains = advantages(chains.rewards, values, chains.successors, ppo.gamma, ppo.gae_lambda)
        columns |= {Columns.ADVANTAGES: gains, Columns.VALUE_TARGETS: gains + values}
        return {key: column[chains.ready] for key, column in columns.items()}


@allocating
def advantages(
    rewards: Floats, values: Floats, successors: Ints, gamma: float, decay: float
) -> Floats:
    """Generalised advantage estimation (Schulman et al., 2016), backwards along every chain."""
    gains = np.zeros_like(values)
    for decision in range(len(successors) - 1, -1, -1):
        successor = successors[decision]
        if successor == ENDED:
            gains[decision] = rewards[decision] - values[decision]
        elif successor >= 0:
            future = values[successor] + decay * gains[successor]
            gains[decision] = rewards[decision] + gamma * future - values[decision]
    return gains
