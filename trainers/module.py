"""Our networks as an RLlib `RLModule`."""

from typing import Any

from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.torch import TorchRLModule

from sparring.players.networks.network import Network

LEGAL = "legal_actions"
"""A column beside RLlib's own: lists padded with -1. `Columns.ACTIONS` are places in them."""


class MaskedModule(TorchRLModule):
    """`model_config` has the `game` and the `settings`. Its state is a snapshot's weights."""

    model_config: Any

    def setup(self) -> None:
        game, settings = self.model_config["game"], self.model_config["settings"]
        self.network = Network(game, settings.network, settings.learns_afterstates)

    def train(self, mode: bool = True) -> Any:
        """RLlib sets the mode before every pass, and torch would visit every layer each time."""
        return self if mode == self.training else super().train(mode)

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        logits, values = self.network(batch[Columns.OBS], batch[LEGAL])
        return {Columns.ACTION_DIST_INPUTS: logits, Columns.VF_PREDS: values}
