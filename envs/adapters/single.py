"""The Gymnasium adapter, for single-player games."""

from typing import Any

import gymnasium

from sparring.envs.adapters.base import ONLY_ROW, GameEnv
from sparring.envs.game import Game


class SingleEnv(GameEnv, gymnasium.Env[Any, Any]):
    def __init__(self, game: str | Game, render_mode: str | None = None, **options: Any) -> None:
        super().__init__(game, render_mode, **options)
        self.observation_space = self.view.observation_space
        self.action_space = self.view.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._start_games(seed)
        super().reset(seed=None if seed is None else int(seed))
        return self._observation_and_info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        batch = self.batch
        rewards = batch.step(self.view.read(action).reshape(1, 1))
        observation, info = self._observation_and_info()
        over, truncated = bool(batch.over[0]), bool(batch.truncated[0])
        if over:
            info["ending"] = batch.ending(0)
        return observation, float(rewards[0, 0]), over and not truncated, truncated, info

    def _observation_and_info(self) -> tuple[Any, dict[str, Any]]:
        batch = self.batch
        mask = batch.masks(ONLY_ROW, ONLY_ROW)[0].view("int8")
        facts = {name: int(values[0]) for name, values in self.game.facts(batch.states).items()}
        info = {"action_mask": self.view.masks(mask), "score": batch.scores[0].item(), **facts}
        return self.view.observations(batch.observe(ONLY_ROW, ONLY_ROW)[0], mask), info
