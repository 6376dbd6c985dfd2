"""Epsilon-greedy moves among the legal ones, and the n-step transitions that they make."""

import numpy as np
from ray.rllib.core.columns import Columns

from sparring.envs.arrays import Array, Floats, Ints
from sparring.envs.compiled import allocating
from sparring.players.player import Turns
from sparring.players.sampling import epsilon_greedy
from sparring.trainers.ledger import CUT, ENDED, Chains
from sparring.trainers.module import LEGAL
from sparring.trainers.runner import BatchedRunner
from sparring.trainers.schedule import value_at

NEXT_LEGAL, DISCOUNTS = "next_legal_actions", "discounts"


class DQNRunner(BatchedRunner):
    @property
    def horizon(self) -> int:
        return self.settings.dqn.n_step

    def decide(self, turns: Turns, columns: dict[str, Array]) -> dict[str, Array]:
        best = self.forward(columns)[0].argmax(dim=1).numpy()
        epsilon = value_at(self.settings.dqn.epsilon, self.progress)
        return {Columns.ACTIONS: epsilon_greedy(best, columns[LEGAL], epsilon, turns.move_seeds)}

    def digest(self, chains: Chains) -> dict[str, Array]:
        """A transition leads to the same seat's later turn, so no sign flips for the opponent's."""
        starts, columns = np.flatnonzero(chains.ready), chains.columns
        returns, discounts, ends = look_ahead(
            chains.rewards, chains.successors, starts, self.horizon, self.settings.dqn.gamma
        )
        return {key: column[starts] for key, column in columns.items()} | {
            Columns.REWARDS: returns,
            DISCOUNTS: discounts,
            Columns.NEXT_OBS: columns[Columns.OBS][ends],
            NEXT_LEGAL: columns[LEGAL][ends],
        }


@allocating
def look_ahead(
    rewards: Floats, successors: Ints, starts: Ints, steps: int, gamma: float
) -> tuple[Floats, Floats, Ints]:
    """From each start: the discounted rewards of `steps` decisions, and where that leads.

    The discount is that of the value found there, and 0 if the game has ended.
    """
    returns, discounts = np.zeros(len(starts), np.float32), np.ones(len(starts), np.float32)
    ends = starts.copy()
    for index in range(len(starts)):
        for _ in range(steps):
            successor = successors[ends[index]]
            if successor == CUT:
                break
            returns[index] += discounts[index] * rewards[ends[index]]
            if successor == ENDED:
                discounts[index] = 0.0
                break
            discounts[index] *= gamma
            ends[index] = successor
    return returns, discounts, ends
