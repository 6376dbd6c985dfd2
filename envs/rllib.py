"""The games as environments for RLlib's stock algorithms. Importing this loads Ray and torch.

RLlib's own networks read neither Dict observations nor small images, and its DQN needs a Discrete
action. So here every game has numbered actions, and one float32 vector for an observation: the
game's observation, scaled to lie between -1 and 1, followed by the mask of legal actions.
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

from sparring.core.arrays import Array
from sparring.envs.adapters.base import GameEnv
from sparring.envs.adapters.multi_agent import AgentDict, episode_status
from sparring.envs.adapters.single import SingleEnv
from sparring.envs.compiled.views import View
from sparring.envs.game import Game
from sparring.envs.registry import GAMES

__all__ = ["MaskedPPOModule", "register"]

_MASKED_LOGIT = -1e9  # has probability exactly 0 and, unlike -inf, keeps entropies finite


def register() -> None:
    """Register every game with RLlib under its name. `env_config` holds the game's options."""
    for name in GAMES:
        register_env(name, functools.partial(_make_env, name))


class MaskedPPOModule(DefaultPPOTorchRLModule):
    """PPO's default network, with the same `model_config`, that never picks a masked action."""

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return _mask_logits(super()._forward(batch, **kwargs), batch)

    def _forward_train(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return _mask_logits(super()._forward_train(batch, **kwargs), batch)


def _mask_logits(outputs: dict[str, Any], batch: dict[str, Any]) -> dict[str, Any]:
    logits = outputs[Columns.ACTION_DIST_INPUTS]
    masks = batch[Columns.OBS][..., -logits.shape[-1] :]
    return outputs | {Columns.ACTION_DIST_INPUTS: logits.masked_fill(masks == 0, _MASKED_LOGIT)}


def _make_env(name: str, options: Mapping[str, Any] | None) -> GameEnv:
    adapter = _FlatSingleAgentEnv if GAMES[name].interface == "gymnasium" else _FlatMultiAgentEnv
    return adapter(name, **(options or {}))


class FlatView(View):
    """A view whose observation is one float32 vector, with the action mask at its end."""

    def __init__(self, game: Game) -> None:
        super().__init__(game.observation_space, game.action_count)
        space, ones = game.observation_space, np.ones(game.action_count)
        self._scale = np.maximum(np.abs(space.low), np.abs(space.high)).clip(1)
        low, high = self.observations(space.low, 0 * ones), self.observations(space.high, ones)
        self.observation_space = Box(low, high, dtype=np.float32)

    def observations(self, observations: Array, masks: Array) -> Any:
        scaled = (observations / self._scale).reshape(*masks.shape[:-1], -1)
        return np.concatenate([scaled, masks], axis=-1, dtype=np.float32)


class _FlatSingleAgentEnv(SingleEnv):
    def _make_view(self) -> View:
        return FlatView(self.game)


class _FlatMultiAgentEnv(GameEnv, MultiAgentEnv):
    """A two-player game that returns observations for the next movers, or at the end for both."""

    def __init__(self, game: str, **options: Any) -> None:
        GameEnv.__init__(self, game, **options)
        self.agents, self.possible_agents = list(self.agent_names), list(self.agent_names)
        self.observation_spaces = dict.fromkeys(self.agent_names, self.view.observation_space)
        self.action_spaces = dict.fromkeys(self.agent_names, self.view.action_space)
        MultiAgentEnv.__init__(self)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[AgentDict, AgentDict]:
        self._start_games(seed)
        return self._observations(), {}

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[AgentDict, AgentDict, AgentDict, AgentDict, AgentDict]:
        indices = np.zeros((1, len(self.agent_names)), np.int64)
        for seat in self.batch.pending_decisions()[1]:
            indices[0, seat] = self.view.read(actions.get(self.agent_names[seat]))
        rewards = dict(zip(self.agent_names, self.batch.step(indices)[0].tolist(), strict=True))
        observations = self._observations()
        terminations, truncations, infos = episode_status(self)
        for flags in (terminations, truncations):
            flags["__all__"] = all(flags.values())
        return observations, rewards, terminations, truncations, {a: infos[a] for a in observations}

    def _make_view(self) -> View:
        return FlatView(self.game)

    def _observations(self) -> AgentDict:
        batch = self.batch
        seats = np.arange(len(self.agent_names)) if batch.over[0] else batch.pending_decisions()[1]
        rows = np.zeros_like(seats)
        observations = self.view.observations(batch.observe(rows, seats), batch.masks(rows, seats))
        return {self.agent_names[seat]: row for seat, row in zip(seats, observations, strict=True)}
