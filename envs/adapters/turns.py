"""PettingZoo's AEC interface, for games of turns."""

from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from pettingzoo import AECEnv

from sparring.envs.adapters.base import TwoSeatEnv


class TurnEnv(TwoSeatEnv, AECEnv):
    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._restart(seed)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations, self.truncations, self.infos = self._status()
        self.agent_selection = self.possible_agents[self.batch.legal_counts[0].argmax()]

    def step(self, action: Any) -> None:
        if not self.agents:
            raise ResetNeeded("No game is in progress: call reset().")
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        rewards = self.batch.step(np.full((1, self.game.seats), self._index(action)))
        self.rewards = dict(zip(self.agents, rewards[0].tolist(), strict=True))
        self._cumulative_rewards[agent] = 0.0
        self._accumulate_rewards()
        self.terminations, self.truncations, self.infos = self._status()
        seat = self.seat(agent)
        if not self.batch.legal_counts[0, seat]:  # otherwise the same seat moves again
            self.agent_selection = self.possible_agents[1 - seat]
