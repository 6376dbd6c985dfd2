"""PettingZoo's AEC interface, for games of turns."""

from typing import Any

import numpy as np
from pettingzoo import AECEnv

from sparring.envs.adapters.agents import TwoSeatEnv, status
from sparring.envs.adapters.base import AGENTS


class TurnEnv(TwoSeatEnv, AECEnv):
    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._begin(seed)
        self.agents = list(AGENTS)
        self.rewards = dict.fromkeys(AGENTS, 0.0)
        self._cumulative_rewards = dict.fromkeys(AGENTS, 0.0)
        self.terminations, self.truncations, self.infos = status(self.batch)
        self.agent_selection = AGENTS[self.batch.legal_counts[0].argmax()]

    def step(self, action: Any) -> None:
        self._check_in_progress()
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        number = self.view.read(action)
        rewards = self.batch.step(np.array([[number, number]]))
        self.rewards = dict(zip(AGENTS, rewards[0].tolist(), strict=True))
        self._cumulative_rewards[agent] = 0.0
        self._accumulate_rewards()
        self.terminations, self.truncations, self.infos = status(self.batch)
        seat = self.seat(agent)
        if not self.batch.legal_counts[0, seat]:  # otherwise the same seat moves again
            self.agent_selection = AGENTS[1 - seat]
