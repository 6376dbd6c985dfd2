"""Where a run's time goes, and how old the weights are with which its steps were played."""

from collections import defaultdict
from collections.abc import Mapping

Sums = Mapping[str, float]


class Utilisation:
    """Running sums, by these names.

    In seconds, `iterations` is the driver's training time, of which it spent `sampling` on playing
    or on waiting for runners, and `training` on that and on learning. `runner_busy` and
    `runner_idle` are summed over the remote runners, and for `unserved` none was in service. Of
    their steps, `steps` were learned from and `dropped_steps` were too old. `total_age` sums the
    age of the weights over `steps`, in batches.
    """

    def __init__(self) -> None:
        self.totals: dict[str, float] = defaultdict(float)
        self._recent: dict[str, float] = defaultdict(float)

    def add(self, **amounts: float) -> None:
        for name, amount in amounts.items():
            self.totals[name] += amount
            self._recent[name] += amount

    def take_metrics(self) -> dict[str, float]:
        """Return the metrics of the time since the last call."""
        recent, self._recent = self._recent, defaultdict(float)
        return metrics_of(recent)


def metrics_of(sums: Sums) -> dict[str, float]:
    """Return the idle shares and the age of the weights, or nothing if no remote runner played."""
    if not sums["steps"]:
        return {}
    metrics = {
        "weights_age": sums["total_age"] / sums["steps"],
        "dropped_share": sums["dropped_steps"] / (sums["steps"] + sums["dropped_steps"]),
        "learner_idle_share": sums["sampling"] / sums["iterations"],
    }
    if runner_seconds := sums["runner_busy"] + sums["runner_idle"]:
        metrics["runner_idle_share"] = sums["runner_idle"] / runner_seconds
    return metrics
