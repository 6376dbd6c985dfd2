"""Train 2048 with Stable-Baselines3's MaskablePPO, and enter the model in a tournament.

Run it as `python examples/stable_baselines.py [STEPS [GAMES]]`, with sb3-contrib installed. Later:

    sparring tournament 2048 examples/stable_baselines.py:player,model=sb3_2048.zip champion
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.wrappers import FlattenObservation
from sb3_contrib import MaskablePPO

from sparring.league import tournament


def player(game: Any, model: str) -> Callable[..., np.ndarray]:
    """Return a function that gives the model's probabilities. Each worker calls this itself."""
    policy = MaskablePPO.load(model, device="cpu").policy

    @torch.inference_mode()
    def probabilities(observation: np.ndarray, mask: np.ndarray, rng: Any) -> np.ndarray:
        inputs, _ = policy.obs_to_tensor(observation.ravel())
        return policy.get_distribution(inputs, mask).distribution.probs[0].numpy()

    return probabilities


class Masked(FlattenObservation):
    """Offers the mask of each step's info as the method that MaskablePPO looks for."""

    def reset(self, **options: Any) -> Any:
        observation, self.info = super().reset(**options)
        return observation, self.info

    def step(self, action: Any) -> Any:
        observation, reward, *ends, self.info = super().step(action)
        return observation, reward / 100, *ends, self.info

    def action_masks(self) -> np.ndarray:
        return self.info["action_mask"].astype(bool)


if __name__ == "__main__":
    steps, games = map(int, [*sys.argv[1:], *[50_000, 100][len(sys.argv) - 1 :]])
    env, path = Masked(gymnasium.make("sparring.envs:2048game-v0")), Path("sb3_2048.zip").resolve()
    MaskablePPO("MlpPolicy", env, n_steps=128, device="cpu").learn(steps).save(path)

    players = {"sb3": f"{__file__}:player,model={path}", "random": "random"}
    print(tournament("2048", players, games=games, workers=0).standings_frame())
