"""A peer for the PPO benchmarks: RLlib's PPO on a two-player game, with our network and settings.

It plays pure self-play with one shared policy, so every step that is counted is also learned from.
"""

from pathlib import Path
from typing import Any

import torch
from ray.rllib.algorithms.ppo import PPO, PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv
from ray.tune import register_env

from sparring.core.arrays import Array
from sparring.envs import make
from sparring.envs.registry import find_game
from sparring.players.networks.network import Network
from sparring.trainers.config.settings import Settings
from sparring.trainers.learning.seeding import seed_process

POLICY = "shared"


class Module(TorchRLModule, ValueFunctionAPI):
    """Our network as the `RLModule` that stock PPO expects."""

    def setup(self) -> None:
        settings = self.model_config["settings"]
        self.network = Network.for_game(find_game(settings.game), settings.network)

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return {Columns.ACTION_DIST_INPUTS: self._forward_train(batch)[Columns.ACTION_DIST_INPUTS]}

    def _forward_train(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        obs = batch[Columns.OBS]
        legal = torch.where(obs["action_mask"].bool(), torch.arange(self.action_space.n), -1)
        logits, values = self.network(obs["observation"], legal)
        # The loss hands the embeddings to `compute_values`, which spares it a second pass.
        return {Columns.ACTION_DIST_INPUTS: logits, Columns.EMBEDDINGS: values}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> Any:
        return self._forward_train(batch)[Columns.EMBEDDINGS] if embeddings is None else embeddings


class StockRLlib:
    def __init__(
        self, settings: Settings, logdir: Path, runners: int, envs: int, to_numpy: bool
    ) -> None:
        """Build PPO with `envs` environments per runner. `to_numpy` is `episodes_to_numpy`."""
        ppo, game = settings.ppo, settings.game
        register_env(game, lambda _: PettingZooEnv(make(game)))
        config = (
            PPOConfig()
            .environment(game, disable_env_checking=True)
            .env_runners(
                num_env_runners=runners, num_envs_per_env_runner=envs, episodes_to_numpy=to_numpy
            )
            .multi_agent(policies={POLICY}, policy_mapping_fn=lambda *_, **__: POLICY)
            .rl_module(rl_module_spec=RLModuleSpec(Module, model_config={"settings": settings}))
            .training(
                train_batch_size_per_learner=ppo.batch_size,
                minibatch_size=ppo.minibatch_size,
                num_epochs=ppo.epochs,
                lr=ppo.learning_rate,
                gamma=ppo.gamma,
                lambda_=ppo.gae_lambda,
                clip_param=ppo.clip,
                entropy_coeff=ppo.entropy,
                vf_loss_coeff=ppo.value_weight,
                grad_clip=ppo.max_grad_norm,
                use_kl_loss=False,
            )
            .debugging(log_level="ERROR", log_sys_usage=False)
        )

        class TidyPPO(PPO):
            def _setup_logdir(self) -> None:
                self._logdir = str(logdir)  # and not under ~/ray_results

        seed_process(settings.seed)  # as RLlib's own seed would slow torch down, for both sides
        self._algorithm = TidyPPO(config)

    def iterate(self) -> float:
        return self._algorithm.train()["env_runners"]["num_env_steps_sampled"]

    def weights(self) -> dict[str, Array]:
        network = self._algorithm.learner_group._learner.module[POLICY].network
        return {name: tensor.numpy() for name, tensor in network.state_dict().items()}
