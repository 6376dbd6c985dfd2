"""Policy-and-value networks, and the player that a snapshot of one becomes."""

import itertools
import math

import numpy as np
import torch
from torch import Tensor, nn

from sparring.envs.arrays import Floats
from sparring.envs.game import Game
from sparring.players.architecture import Architecture
from sparring.players.player import PolicyPlayer, Turns, one_hot
from sparring.players.snapshot import Snapshot
from sparring.players.storage import checksum

MASKED = -1e9  # a logit whose chance is exactly 0. Unlike -inf, it leaves entropies finite


class Network(nn.Module):
    """Observations (n, *shape) to logits (n, actions) and values (n,)."""

    def __init__(self, game: Game, architecture: Architecture) -> None:
        super().__init__()
        widths = [math.prod(game.observation_space.shape), *architecture.hidden]
        self.layers = nn.ModuleList(itertools.starmap(nn.Linear, itertools.pairwise(widths)))
        self.policy = nn.Linear(widths[-1], game.action_count)
        self.value = nn.Linear(widths[-1], 1)
        space = game.observation_space
        reach = np.maximum(np.abs(space.low), np.abs(space.high)).clip(1).ravel()
        self.scale: Tensor
        """Brings every input between -1 and 1. It is stored with the weights."""
        self.register_buffer("scale", torch.tensor(1 / reach, dtype=torch.float32))
        with torch.no_grad():  # start close to uniform play
            self.policy.weight *= 0.01
            self.policy.bias.zero_()

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        features = observations.flatten(1) * self.scale
        for layer in self.layers:
            features = layer(features).relu_()
        return torch.where(masks, self.policy(features), MASKED), self.value(features).squeeze(1)


class NetworkPlayer(PolicyPlayer):
    """Plays a snapshot's policy: by drawing from it if `sample`, else its likeliest move."""

    def __init__(self, game: Game, snapshot: Snapshot, sample: bool | None = None) -> None:
        super().__init__(game)
        self.checksum = checksum(snapshot.weights)
        self.sample = snapshot.sample if sample is None else sample
        with torch.device("meta"):  # no memory or random numbers are spent on initial weights
            self._network = Network(game, snapshot.architecture)
        weights = {name: torch.tensor(array) for name, array in snapshot.weights.items()}
        self._network.load_state_dict(weights, assign=True)

    def can_play(self, game: Game) -> bool:
        return game.plays_like(self.game)

    @torch.inference_mode()
    def policy(self, turns: Turns) -> Floats:
        logits, _ = self._network(
            torch.from_numpy(turns.observations), torch.from_numpy(turns.masks)
        )
        if self.sample:
            chances: Floats = logits.softmax(dim=1).numpy()
            return chances
        return one_hot(logits.argmax(dim=1).numpy(), self.game.action_count)
