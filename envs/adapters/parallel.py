"""The PettingZoo Parallel adapter, for games with simultaneous moves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pettingzoo import ParallelEnv

from sparring.envs.adapters.multi_agent import AgentDict, MultiSeatEnv, episode_status


class SimultaneousEnv(MultiSeatEnv, ParallelEnv):
    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[AgentDict, AgentDict]:
        self._start_games(seed)
        self.agents = list(self.agent_names)
        return self._observations(), episode_status(self)[2]

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[AgentDict, AgentDict, AgentDict, AgentDict, AgentDict]:
        self._check_in_progress()
        if not isinstance(actions, Mapping) or set(actions) != set(self.agent_names):
            raise ValueError(
                f"An action must be given for each of {self.agent_names}, not {actions!r}."
            )
        joint_action = [self.view.read(actions[agent]) for agent in self.agent_names]
        rewards = self.batch.step(np.array([joint_action]))
        if self.batch.over[0]:
            self.agents = []
        agent_rewards = dict(zip(self.agent_names, rewards[0].tolist(), strict=True))
        return self._observations(), agent_rewards, *episode_status(self)

    def _observations(self) -> AgentDict:
        return {agent: self.observe(agent) for agent in self.agent_names}
