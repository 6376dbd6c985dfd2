"""The PettingZoo AEC adapter, for turn-based games."""

from typing import Any

import numpy as np
from pettingzoo import AECEnv

from sparring.envs.adapters.multi_agent import MultiSeatEnv, episode_status


class TurnEnv(MultiSeatEnv, AECEnv):
    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._start_games(seed)
        self.agents = list(self.agent_names)
        self.rewards = dict.fromkeys(self.agent_names, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agent_names, 0.0)
        self.terminations, self.truncations, self.infos = episode_status(self)
        self.agent_selection = self.agent_names[self.batch.legal_counts[0].argmax()]

    def step(self, action: Any) -> None:
        self._check_in_progress()
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        index = self.view.read(action)
        rewards = self.batch.step(np.full((1, self.game.seats), index))
        self.rewards = dict(zip(self.agent_names, rewards[0].tolist(), strict=True))
        self._cumulative_rewards[agent] = 0.0
        self._accumulate_rewards()
        self.terminations, self.truncations, self.infos = episode_status(self)
        counts, after = self.batch.legal_counts[0], (self.seat(agent) + 1) % self.game.seats
        self.agent_selection = self.agent_names[after if self.batch.over[0] else counts.argmax()]
