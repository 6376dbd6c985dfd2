"""PettingZoo's Parallel interface, for games in which both sides move at once."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pettingzoo import ParallelEnv

from sparring.envs.adapters.agents import ByAgent, TwoSeatEnv, status
from sparring.envs.adapters.base import AGENTS


class SimultaneousEnv(TwoSeatEnv, ParallelEnv):
    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        self._begin(seed)
        self.agents = list(AGENTS)
        return self._observations(), status(self.batch)[2]

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        self._check_in_progress()
        if not isinstance(actions, Mapping) or set(actions) != set(AGENTS):
            raise ValueError(f"An action must be given for each of {AGENTS}, not {actions!r}.")
        rewards = self.batch.step(np.array([[self.view.read(actions[agent]) for agent in AGENTS]]))
        if self.batch.over[0]:
            self.agents = []
        paid = dict(zip(AGENTS, rewards[0].tolist(), strict=True))
        return self._observations(), paid, *status(self.batch)

    def _observations(self) -> ByAgent:
        return {agent: self.observe(agent) for agent in AGENTS}
