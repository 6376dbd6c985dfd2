"""Our networks as an RLlib `RLModule`."""

from collections.abc import Mapping
from typing import Any

import torch
from gymnasium.spaces import Box
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.torch import TorchRLModule

from sparring.players.networks.network import Network
from sparring.players.networks.spaces import policy_spaces
from sparring.players.snapshots.snapshot import Kind

LEGAL = "legal_actions"
"""A column beside RLlib's own: lists padded with -1. `Columns.ACTIONS` are indices into them."""
MASK = "action_mask"


class MaskedModule(TorchRLModule):
    """A module whose `model_config` has the `game` and the `settings`.

    A batch with LEGAL gets the logits of those actions, and values over the `value_scale`, as a
    learner needs them. Any other gets a logit for every action, and values in the game's unit. Its
    observations may be PettingZoo's dictionaries, or it may have an `action_mask` column.
    """

    model_config: Any

    def setup(self) -> None:
        game, settings = self.model_config["game"], self.model_config["settings"]
        kind = settings.hyperparameters.snapshot_kind
        self.network = Network.for_game(game, settings.network, kind == Kind.AFTERSTATE)
        self._action_count = game.action_count if kind in (Kind.POLICY, Kind.Q_VALUES) else 0
        if not self._action_count:  # it values afterstates, or an NNUE's features
            (spaces,) = policy_spaces(game, settings.network, kind == Kind.AFTERSTATE)
            low, high = spaces.observation_space.low, spaces.observation_space.high
            self.observation_space = Box(low, high, dtype=low.dtype.type)

    def train(self, mode: bool = True) -> Any:
        """Skip a mode that is set already. RLlib sets it before every pass, in every layer."""
        return self if mode == self.training else super().train(mode)

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        if LEGAL in batch:
            logits, values = self.network(batch[Columns.OBS], batch[LEGAL])
        else:
            logits, values = self._forward_all_actions(batch)
        return {Columns.ACTION_DIST_INPUTS: logits, Columns.VF_PREDS: values}

    def _forward_all_actions(self, batch: Mapping[str, Any]) -> tuple[torch.Tensor, torch.Tensor]:
        observations, mask = batch[Columns.OBS], batch.get(MASK)
        if isinstance(observations, Mapping):
            observations, mask = observations["observation"], observations.get(MASK, mask)
        scale = self.network.value_scale
        observations = torch.as_tensor(observations, dtype=scale.dtype, device=scale.device)
        legal = torch.arange(self._action_count, device=scale.device).expand(len(observations), -1)
        if mask is not None and self._action_count:
            legal = legal.where(torch.as_tensor(mask, device=scale.device).bool(), -1)
        logits, values = self.network(observations, legal)
        return logits, values * scale
