"""The Gymnasium `VectorEnv` adapter, which steps a compiled batch directly."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from sparring.core.arrays import Bools, Floats
from sparring.core.errors import InputError
from sparring.core.seeds import derive
from sparring.envs.adapters.base import NEXT_GAME_SALT, GameEnv
from sparring.envs.compiled.game import CompiledGame

MAX_ENVS = 2**20


class BatchEnv(GameEnv, VectorEnv[Any, Any, Any]):
    """A vector environment in which game `i` after `reset(seed=s)` has the seed `s + i`.

    It is the game that a single environment plays with that seed. The step after a game's last one
    ignores its action and starts the next, as in Gymnasium's own vector environments.
    """

    metadata: dict[str, Any] = {**GameEnv.metadata, "autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        game: str | CompiledGame,
        num_envs: int = 1,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(game, render_mode, **options)
        if not 1 <= num_envs <= MAX_ENVS:
            raise InputError(f"num_envs must be from 1 to {MAX_ENVS:,}, not {num_envs}.")
        self.num_envs = num_envs
        self.single_observation_space = self.view.observation_space
        self.single_action_space = self.view.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._rows, self._seats = np.arange(num_envs), np.zeros(num_envs, np.int64)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if options and "reset_mask" in options:
            raise InputError("reset_mask is not supported: finished games restart by themselves.")
        self._start_games(seed, self.num_envs)
        super().reset(seed=None if seed is None else int(self.seeds[0]))
        return self._observations_and_infos()

    def step(self, actions: Any) -> tuple[Any, Floats, Bools, Bools, dict[str, Any]]:
        batch = self.batch
        finished = np.flatnonzero(batch.over)
        rewards = batch.step(self.view.read(actions, (self.num_envs,))[:, None])
        if len(finished):
            self.seeds[finished] = seeds = derive(self.seeds[finished], NEXT_GAME_SALT)
            batch.reset(finished, seeds)
        observations, infos = self._observations_and_infos()
        truncated = batch.truncated
        return observations, rewards[:, 0], batch.over & ~truncated, truncated, infos

    def render(self) -> Any:
        return tuple(map(self._render_row, range(self.num_envs))) if self.render_mode else None

    def _observations_and_infos(self) -> tuple[Any, dict[str, Any]]:
        batch = self.batch
        masks = batch.masks(self._rows, self._seats).view(np.int8)
        infos = {"action_mask": self.view.masks(masks), "score": batch.scores.copy()}
        infos |= self.game.facts(batch.states)
        # Gymnasium marks which environments have each key. Here all do.
        infos |= {f"_{key}": np.ones(self.num_envs, np.bool_) for key in infos}
        return self.view.observations(batch.observe(self._rows, self._seats), masks), infos
