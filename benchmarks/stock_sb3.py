"""A peer for the PPO benchmarks: sb3-contrib's MaskablePPO, with our network and settings.

It plays a single-player game. `VecNormalize` scales its rewards, in place of our value scale.
"""

import functools
from typing import Any

import gymnasium
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from torch import Tensor, nn

from sparring.core.arrays import Array
from sparring.envs import make
from sparring.envs.registry import find_game
from sparring.players.networks.network import Network
from sparring.trainers.config.settings import Settings


class Masked(gymnasium.Wrapper):
    def __init__(self, game: str) -> None:
        super().__init__(make(game))

    def reset(self, **options: Any) -> Any:
        observation, self._info = super().reset(**options)
        return observation, self._info

    def step(self, action: Any) -> Any:
        *outcome, self._info = super().step(action)
        return *outcome, self._info

    def action_masks(self) -> Array:
        return self._info["action_mask"]


class Outputs(BaseFeaturesExtractor):
    """Our whole network as a features extractor. It returns the logits, and then the value."""

    def __init__(self, space: gymnasium.Space, settings: Settings) -> None:
        game = find_game(settings.game)
        super().__init__(space, game.action_count + 1)
        self.network, self.actions = (
            Network.for_game(game, settings.network),
            torch.arange(game.action_count),
        )

    def forward(self, observations: Tensor) -> Tensor:
        (policy,) = self.network.policies
        logits, values = policy(observations, self.actions.expand(len(observations), -1))
        return torch.column_stack([logits, values])


class Pick(nn.Module):
    def __init__(self, columns: slice) -> None:
        super().__init__()
        self.columns = columns

    def forward(self, outputs: Tensor) -> Tensor:
        return outputs[:, self.columns]


class Policy(MaskableActorCriticPolicy):
    def __init__(self, *spaces_and_rate: Any, settings: Settings) -> None:
        super().__init__(
            *spaces_and_rate,
            net_arch=[],
            ortho_init=False,
            normalize_images=False,
            features_extractor_class=Outputs,
            features_extractor_kwargs={"settings": settings},
        )
        self.action_net, self.value_net = Pick(slice(-1)), Pick(slice(-1, None))


class StockSB3:
    def __init__(self, settings: Settings, envs: int) -> None:
        ppo, self._batch_size = settings.ppo, settings.ppo.batch_size
        games = DummyVecEnv([functools.partial(Masked, settings.game)] * envs)
        self._model = MaskablePPO(
            Policy,
            VecNormalize(games, norm_obs=False, gamma=ppo.gamma),
            learning_rate=ppo.learning_rate,
            n_steps=ppo.batch_size // envs,
            batch_size=ppo.minibatch_size,
            n_epochs=ppo.epochs,
            gamma=ppo.gamma,
            gae_lambda=ppo.gae_lambda,
            clip_range=ppo.clip,
            ent_coef=ppo.entropy,
            vf_coef=ppo.value_weight,
            max_grad_norm=ppo.max_grad_norm,
            policy_kwargs={"settings": settings},
            seed=settings.seed,
            device="cpu",
        )
        self._model.set_logger(Logger(None, []))  # or each call would make a folder for its logs

    def iterate(self) -> float:
        self._model.learn(self._batch_size, reset_num_timesteps=False)
        return self._batch_size

    def weights(self) -> dict[str, Array]:
        network = self._model.policy.features_extractor.network
        return {name: tensor.numpy() for name, tensor in network.state_dict().items()}
