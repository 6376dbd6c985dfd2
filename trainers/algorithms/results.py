"""An iteration's metrics, under RLlib's standard result keys."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.utils.metrics import ENV_RUNNER_RESULTS, LEARNER_RESULTS

from sparring.trainers.rollout.episodes import EpisodeStats

RLLIB_NAMES = {
    "learning_rate": "default_optimizer_learning_rate",
    "value_loss": "vf_loss",
    "kl": "mean_kl_loss",
    "explained_variance": "vf_explained_var",
    "action_value": "qf_mean",
    "td_loss": "qf_loss",
}
"""RLlib's name for each of our learners' metrics that has another. A result has both."""


class ResultBuilder:
    """Gathers what the training steps of one iteration report.

    RLlib's `MetricsLogger` would need a call for every episode, and there may be thousands.
    """

    def __init__(self, smoothing: int) -> None:
        """An iteration with fewer episodes than `smoothing` is topped up with the latest before."""
        self._smoothing = smoothing
        self._returns: list[float] = []
        self._lengths: list[int] = []
        self._earlier = 0, 0  # how many of each are from before this iteration
        self._metrics: dict[str, list[float]] = defaultdict(list)

    def add(self, metrics: Mapping[str, float], episodes: EpisodeStats) -> None:
        for name, value in metrics.items():
            self._metrics[name].append(value)
        self._returns += episodes.returns
        self._lengths += episodes.lengths

    def build(self) -> dict[str, Any]:
        """Return the iteration's results, and begin the next."""
        learner = {name: fmean(values) for name, values in self._metrics.items()}
        learner |= {rllib: learner[name] for name, rllib in RLLIB_NAMES.items() if name in learner}
        returns = self._recent(self._returns, self._earlier[0])
        lengths = self._recent(self._lengths, self._earlier[1])
        self._metrics.clear()
        del self._returns[: -self._smoothing], self._lengths[: -self._smoothing]
        self._earlier = len(self._returns), len(self._lengths)
        return {
            ENV_RUNNER_RESULTS: episode_results(returns, lengths),
            LEARNER_RESULTS: {DEFAULT_MODULE_ID: learner},
        }

    def _recent(self, values: Sequence[float], earlier: int) -> Sequence[float]:
        return values[min(earlier, max(len(values) - self._smoothing, 0)) :]


def episode_results(returns: Sequence[float], lengths: Sequence[float]) -> dict[str, float]:
    """Return the mean, least and greatest return and length, which are NaN without episodes."""
    return {
        f"episode_{name}_{key}": reduce(values) if values else math.nan
        for name, values in (("return", returns), ("len", lengths))
        for key, reduce in (("mean", fmean), ("min", min), ("max", max))
    }
