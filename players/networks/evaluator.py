"""Inference: every forward pass of a player, a search or an env runner goes through here."""

import numpy as np
import torch
from torch import Tensor

from sparring.core.arrays import Array, Floats, chunk_slices
from sparring.players.networks.network import Network, no_actions

ROWS_IN_CACHE = 2_048


class Evaluator:
    """Runs a network on numpy arrays, on whichever device the network is.

    Observations are (n, ...), and `legal` has lists of actions padded with -1, (n, k). Values come
    back in the game's own unit, (n,).
    """

    def __init__(self, network: Network) -> None:
        self.network = network

    @torch.inference_mode()
    def __call__(self, observations: Array, legal: Array) -> tuple[Floats, Floats]:
        """Return the logits of the legal actions, (n, k), and the values."""
        logits, values = self.forward(observations, legal)
        return logits.contiguous().cpu().numpy(), values.cpu().numpy()

    @torch.inference_mode()
    def probs_and_values(self, observations: Array, legal: Array) -> tuple[Floats, Floats]:
        """Return the probabilities of the legal actions, (n, k), and the values."""
        logits, values = self.forward(observations, legal)
        return logits.softmax(dim=1).cpu().numpy(), values.cpu().numpy()

    def values(self, features: Array) -> Floats:
        """Return the values of any number of afterstates."""
        parts = (features[part] for part in chunk_slices(len(features), ROWS_IN_CACHE))
        return np.concatenate([self(part, no_actions(len(part)))[1] for part in parts])

    def forward(self, observations: Array, legal: Array) -> tuple[Tensor, Tensor]:
        """Return the logits and the values as tensors on the network's device."""
        scale = self.network.value_scale
        inputs = (torch.from_numpy(array).to(scale.device) for array in (observations, legal))
        logits, values = self.network(*inputs)
        return logits, values * scale
