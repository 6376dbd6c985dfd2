"""The games for RLlib's stock algorithms. Unlike the rest of this folder, it loads Ray and torch.

RLlib's own networks read neither Dict observations nor small images, and its DQN needs a Discrete
action. So here every game has numbered actions, and one float32 vector for an observation: the
game's own, scaled to lie between -1 and 1, and then the mask of legal actions.
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from ray.rllib.algorithms.ppo.torch.default_ppo_torch_rl_module import DefaultPPOTorchRLModule
from ray.rllib.core.columns import Columns
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.tune.registry import register_env

from sparring.envs.adapters.agents import ByAgent, status
from sparring.envs.adapters.base import AGENTS, GameEnv
from sparring.envs.adapters.single import SingleEnv
from sparring.envs.arrays import Array
from sparring.envs.compiled_game import CompiledGame
from sparring.envs.registry import GAMES
from sparring.envs.views import View

__all__ = ["MaskedPPOModule", "register"]

_MASKED = -1e9  # a logit whose chance is exactly 0. Unlike -inf, it leaves entropies finite


def register() -> None:
    """Give RLlib every game under its plain name. `env_config` holds the game's options."""
    for name in GAMES:
        register_env(name, functools.partial(_make, name))


class MaskedPPOModule(DefaultPPOTorchRLModule):
    """PPO's default network, with the same `model_config`, that never picks a masked action."""

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return _masked(super()._forward(batch, **kwargs), batch)

    def _forward_train(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return _masked(super()._forward_train(batch, **kwargs), batch)


def _masked(outputs: dict[str, Any], batch: dict[str, Any]) -> dict[str, Any]:
    logits = outputs[Columns.ACTION_DIST_INPUTS]
    masks = batch[Columns.OBS][..., -logits.shape[-1] :]
    return outputs | {Columns.ACTION_DIST_INPUTS: logits.masked_fill(masks == 0, _MASKED)}


def _make(name: str, options: Mapping[str, Any] | None) -> GameEnv:
    adapter = _OneSeat if GAMES[name].interface == "gymnasium" else _TwoSeats
    return adapter(name, **(options or {}))


class _FlatView(View):
    def __init__(self, game: CompiledGame) -> None:
        super().__init__(game)
        space, ones = game.observation_space, np.ones(game.action_count)
        self._reach = np.maximum(np.abs(space.low), np.abs(space.high)).clip(1)
        low, high = self.observations(space.low, 0 * ones), self.observations(space.high, ones)
        self.observation_space = Box(low, high, dtype=np.float32)

    def observations(self, observations: Array, masks: Array) -> Any:
        scaled = (observations / self._reach).reshape(*masks.shape[:-1], -1)
        return np.concatenate([scaled, masks], axis=-1, dtype=np.float32)


class _OneSeat(SingleEnv):
    def _view(self) -> View:
        return _FlatView(self.game)


class _TwoSeats(GameEnv, MultiAgentEnv):
    """A step shows the game to the agents who must act next, or at the end to both."""

    def __init__(self, game: str, **options: Any) -> None:
        GameEnv.__init__(self, game, **options)
        self.agents, self.possible_agents = list(AGENTS), list(AGENTS)
        self.observation_spaces = dict.fromkeys(AGENTS, self.view.observation_space)
        self.action_spaces = dict.fromkeys(AGENTS, self.view.action_space)
        MultiAgentEnv.__init__(self)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        self._begin(seed)
        return self._observations(), {}

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        numbers = np.zeros((1, len(AGENTS)), np.int64)
        for seat in self.batch.waiting()[1]:
            numbers[0, seat] = self.view.read(actions.get(AGENTS[seat]))
        rewards = dict(zip(AGENTS, self.batch.step(numbers)[0].tolist(), strict=True))
        observations = self._observations()
        terminations, truncations, infos = status(self.batch)
        for flags in (terminations, truncations):
            flags["__all__"] = all(flags.values())
        return observations, rewards, terminations, truncations, {a: infos[a] for a in observations}

    def _view(self) -> View:
        return _FlatView(self.game)

    def _observations(self) -> ByAgent:
        batch = self.batch
        seats = np.arange(len(AGENTS)) if batch.over[0] else batch.waiting()[1]
        rows = np.zeros_like(seats)
        seen = self.view.observations(batch.observe(rows, seats), batch.masks(rows, seats))
        return {AGENTS[seat]: row for seat, row in zip(seats, seen, strict=True)}
