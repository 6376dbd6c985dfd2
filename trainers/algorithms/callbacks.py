"""The events within an iteration that a run needs, besides RLlib's own."""

from typing import Any

from ray.rllib.callbacks.callbacks import RLlibCallback


class SelfPlayCallback(RLlibCallback):
    """An `RLlibCallback` that also hears of the league."""

    def on_policy_trained(self, *, algorithm: Any, metrics: dict[str, float]) -> None:
        """Handle a training step's metrics, before the league has heard of its steps."""

    def on_league_update_start(self, *, algorithm: Any) -> None:
        """Handle the moment before snapshots join the pool, which `league.checkpoint` delays."""

    def on_snapshot_rated(self, *, algorithm: Any, step: int, metrics: dict[str, float]) -> None:
        """Handle the metrics of a snapshot, whose games are recorded by now."""
