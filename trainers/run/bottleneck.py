"""The one line that says what limits a run's speed, and which setting would help."""

import logging
from typing import Any, NamedTuple

from sparring.trainers.algorithms.base import SelfPlayAlgorithm
from sparring.trainers.algorithms.callbacks import SelfPlayCallback
from sparring.trainers.config.settings import Settings
from sparring.trainers.rollout.utilisation import metrics_of
from sparring.trainers.run.resources import most_useful_runners

EARLY_SECONDS = 60.0  # after which a long run says it, while there is still time to act
IDLE = 0.2  # the share of the runners' time that shows that they are being held back

log = logging.getLogger(__name__)


class Shares(NamedTuple):
    """The shares of the driver's time that go to sampling and learning, and the runners' idle."""

    sampling: float
    learning: float
    runner_idle: float | None


class BottleneckCallback(SelfPlayCallback):
    """Logs the bottleneck once, early in a run that has most of its way to go."""

    def __init__(self) -> None:
        self._is_due = True

    def on_train_result(self, *, algorithm: SelfPlayAlgorithm, **_: Any) -> None:
        if self._is_due and algorithm.sampler.utilisation.totals["iterations"] >= EARLY_SECONDS:
            self._is_due = False
            if algorithm.state.clock.progress(algorithm.settings) < 1 / 3:
                log.warning("%s", bottleneck_of(algorithm))


def bottleneck_of(algorithm: SelfPlayAlgorithm) -> str | None:
    """Return the line for the algorithm's training so far, or None if there has been none."""
    totals, runners = algorithm.sampler.utilisation.totals, algorithm.env_runner_group.runners
    if not totals["iterations"]:
        return None
    sampling, training = (totals[key] / totals["iterations"] for key in ("sampling", "training"))
    idle = metrics_of(totals).get("runner_idle_share")
    shares = Shares(sampling, training - sampling, idle)
    return describe(algorithm.settings, len(runners), shares, algorithm.config.num_gpus_per_learner)


def describe(settings: Settings, runners: int, shares: Shares, on_gpu: bool = False) -> str:
    """Return the line for a run with so many remote runners, whose learner may be on a GPU."""
    section, params = settings.algorithm, settings.hyperparameters
    (sampling, learning, idle), rest = shares, 1 - shares.sampling - shares.learning
    overlaps = settings.is_asynchronous and not params.on_policy
    runners_keep_busy = overlaps and idle is not None and idle <= IDLE
    if sampling < max(learning, rest) and not runners_keep_busy:
        if rest > learning:
            advice = "lower rating.time_share, or raise self_play.save_steps"
            return f"Rating and saving take {rest:.0%} of the time: {advice}."
        fewer = params.reuse_key and getattr(params, params.reuse_key) > 1
        lower = f"lower {section}.{params.reuse_key}, " if fewer else ""
        faster = "raise num_learners" if on_gpu else "learn on a GPU"
        advice = f"{lower}raise {section}.minibatch_size, or {faster}"
        return f"Learning takes {learning:.0%} of the time: {advice}."
    if idle is None:
        return f"Playing takes {sampling:.0%} of the time, in the driver: raise --workers."
    # No setting but the learner's own spares an on-policy runner the wait for the update.
    avoidable = idle - (1 - sampling) if params.on_policy else idle
    if avoidable > IDLE:
        advice = f"raise {section}.batch_size"
        if not (settings.is_asynchronous or settings.network.is_tables):
            advice = "set synchronous=false, if the run need not be repeatable"
        return f"Runners wait for {idle:.0%} of their time: {advice}."
    advice = "raise --workers, if there are cores for them"
    if runners >= most_useful_runners(settings):
        advice = f"raise {section}.batch_size or lower games_per_runner, and then --workers"
    return f"Playing is the limit, and the driver waits for {sampling:.0%} of the time: {advice}."
