"""What PettingZoo's two interfaces have in common."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from sparring.envs.adapters.base import AGENTS, ONLY_ROW, GameEnv
from sparring.envs.arrays import Array
from sparring.envs.batch import Batch
from sparring.envs.compiled_game import CompiledGame

ByAgent = dict[str, Any]


class TwoSeatEnv(GameEnv):
    def __init__(
        self, game: str | CompiledGame, render_mode: str | None = None, **options: Any
    ) -> None:
        super().__init__(game, render_mode, **options)
        self.possible_agents = list(AGENTS)
        self.agents: list[str] = []
        count = self.game.action_count
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=self.game.observation_space,
                action_mask=spaces.Box(0, 1, (count,), np.int8),
            )
            for agent in AGENTS
        }
        self.action_spaces: dict[str, spaces.Space[Any]] = {
            agent: spaces.Discrete(count) for agent in AGENTS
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
        """There is nothing to release."""

    def _check_in_progress(self) -> None:
        if not self.agents:
            raise ResetNeeded("No game is in progress: call reset().")


def status(batch: Batch) -> tuple[ByAgent, ByAgent, ByAgent]:
    """Each agent's termination, truncation and info, in a batch of one game."""
    if not batch.over[0]:
        return dict.fromkeys(AGENTS, False), dict.fromkeys(AGENTS, False), {a: {} for a in AGENTS}
    truncated, result = bool(batch.truncated[0]), int(batch.scores[0])
    infos = {
        agent: {"ending": batch.ending(0), "result": -result if seat else result}
        for seat, agent in enumerate(AGENTS)
    }
    return dict.fromkeys(AGENTS, not truncated), dict.fromkeys(AGENTS, truncated), infos
