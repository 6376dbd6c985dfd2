"""The base class of the two PettingZoo adapters, AEC and Parallel."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from sparring.core.arrays import Array
from sparring.envs.adapters.base import ONLY_ROW, GameEnv
from sparring.envs.game import Game
from sparring.envs.utility import results_of

AgentDict = dict[str, Any]


class MultiSeatEnv(GameEnv):
    """A multi-agent environment whose observations are `{"observation", "action_mask"}`."""

    def __init__(self, game: str | Game, render_mode: str | None = None, **options: Any) -> None:
        super().__init__(game, render_mode, **options)
        self.possible_agents = list(self.agent_names)
        self.agents: list[str] = []
        count = self.game.action_count
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=self.game.observation_space,
                action_mask=spaces.Box(0, 1, (count,), np.int8),
            )
            for agent in self.agent_names
        }
        self.action_spaces: dict[str, spaces.Space[Any]] = {
            agent: spaces.Discrete(count) for agent in self.agent_names
        }

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def observe(self, agent: str) -> dict[str, Array]:
        seats = np.array([self.seat(agent)])
        return {
            "observation": self.batch.observe(ONLY_ROW, seats)[0],
            "action_mask": self.batch.masks(ONLY_ROW, seats)[0].view(np.int8),
        }

    def close(self) -> None:
        """Do nothing, since there is nothing to release."""

    def _check_in_progress(self) -> None:
        if not self.agents:
            raise ResetNeeded("No game is in progress: call reset().")


def episode_status(env: GameEnv) -> tuple[AgentDict, AgentDict, AgentDict]:
    """Return each agent's termination, truncation and info."""
    batch, agents = env.batch, env.agent_names
    if not batch.over[0]:
        return dict.fromkeys(agents, False), dict.fromkeys(agents, False), {a: {} for a in agents}
    truncated, infos = bool(batch.truncated[0]), {a: {"ending": batch.ending(0)} for a in agents}
    if len(agents) == 2:
        results = zip(agents, results_of(batch.returns[0]).astype(int).tolist(), strict=True)
        infos = {agent: infos[agent] | {"result": result} for agent, result in results}
    return dict.fromkeys(agents, not truncated), dict.fromkeys(agents, truncated), infos
