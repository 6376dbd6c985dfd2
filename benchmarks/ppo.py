"""Whole PPO iterations on Forest, against stock RLlib at its best.

Both sides get the same rules, network and batch settings. Both play pure self-play with one shared
policy, so every step that is counted is also learned from.
"""

import functools
import logging
import tempfile
from typing import Any

import torch
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.ppo import PPO, PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv
from ray.tune import register_env

from benchmarks.timing import compare, rates
from sparring.envs import make
from sparring.envs.registry import find_game
from sparring.infra.cluster import ray_session
from sparring.players.networks.network import Network
from sparring.trainers.ppo.algorithm import SelfPlayPPO
from sparring.trainers.recipes import resolve

SETTINGS = resolve(
    {
        "game": "forest",
        "network.hidden": [64, 64],
        "ppo.batch_size": 4096,
        "ppo.minibatch_size": 512,
        "ppo.epochs": 2,
    }
)
# Remote runners, environments for each, and `episodes_to_numpy`, which is on by default.
STOCK_SETUPS = [(0, 64, True), (0, 64, False), (0, 256, False), (2, 64, False)]


class StockModule(TorchRLModule, ValueFunctionAPI):
    """The same network, behind the interface that stock PPO expects."""

    def setup(self) -> None:
        self.network = Network(find_game(SETTINGS.game), SETTINGS.network)

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return {Columns.ACTION_DIST_INPUTS: self._forward_train(batch)[Columns.ACTION_DIST_INPUTS]}

    def _forward_train(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        seen = batch[Columns.OBS]
        legal = torch.where(seen["action_mask"].bool(), torch.arange(self.action_space.n), -1)
        logits, values = self.network(seen["observation"], legal)
        # The loss hands the embeddings to `compute_values`, which spares it a second pass.
        return {Columns.ACTION_DIST_INPUTS: logits, Columns.EMBEDDINGS: values}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> Any:
        return self._forward_train(batch)[Columns.EMBEDDINGS] if embeddings is None else embeddings


def stock(runners: int, envs: int, to_numpy: bool, logdir: str) -> Algorithm:
    ppo = SETTINGS.ppo
    config = (
        PPOConfig()
        .environment("forest", disable_env_checking=True)
        .env_runners(
            num_env_runners=runners, num_envs_per_env_runner=envs, episodes_to_numpy=to_numpy
        )
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        .rl_module(rl_module_spec=RLModuleSpec(module_class=StockModule))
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
            self._logdir = logdir  # and not under ~/ray_results

    return TidyPPO(config)


def stock_iteration(algorithm: Algorithm) -> float:
    return algorithm.train()["env_runners"]["num_env_steps_sampled"]


def our_iteration(algorithm: SelfPlayPPO) -> float:
    before = algorithm.steps
    return algorithm.train()["steps"] - before


def main() -> None:
    logging.disable(logging.WARNING)
    with ray_session(workers=2), tempfile.TemporaryDirectory() as logdir:
        register_env("forest", lambda _: PettingZooEnv(make("forest")))
        ours = SelfPlayPPO.build(find_game(SETTINGS.game), SETTINGS, runners=0)
        contenders = {"Sparring, local runner": functools.partial(our_iteration, ours)}
        for runners, envs, to_numpy in STOCK_SETUPS:
            name = f"stock, {runners} remote, {envs} envs, episodes_to_numpy={to_numpy}"
            algorithm = stock(runners, envs, to_numpy, logdir)
            contenders[name] = functools.partial(stock_iteration, algorithm)
        measured = rates(contenders, seconds=6)
    compare("PPO steps a second, whole iterations", measured, "Sparring, local runner", target=15)


if __name__ == "__main__":
    main()
