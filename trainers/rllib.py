"""Sparring's algorithms as RLlib configs. docs/rllib.md shows how to use them.

Example:
    algo = SelfPlayPPOConfig().environment("forest").training(lr=1e-3).build_algo()
    print(algo.train()["league"]["elo"])
"""

from sparring.trainers.algorithms.afterstate.algorithm import AfterstateConfig
from sparring.trainers.algorithms.alphazero.algorithm import AlphaZeroConfig
from sparring.trainers.algorithms.dqn.algorithm import SelfPlayDQNConfig
from sparring.trainers.algorithms.nnue.algorithm import NNUEConfig
from sparring.trainers.algorithms.ppo.algorithm import SelfPlayPPOConfig

__all__ = [
    "AfterstateConfig",
    "AlphaZeroConfig",
    "NNUEConfig",
    "SelfPlayDQNConfig",
    "SelfPlayPPOConfig",
]
