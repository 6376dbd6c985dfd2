"""The RLlib callbacks that make an algorithm a run: checkpoints, MLflow and progress.

The checkpoint is written before the league or MLflow hears of a step. So neither ever holds a step
that a resume would reach a second time. The training loop only takes copies: one thread writes them
to disk, and another talks to MLflow.
"""

import functools
import shutil
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from sparring.core.background import Background
from sparring.infra.memory import release_freed_memory
from sparring.infra.tracking.tracker import Tracker, metric_name
from sparring.league.store.database import Store
from sparring.league.store.folders import files_in
from sparring.league.store.transfer import copy_for_upload
from sparring.trainers.algorithms.base import SelfPlayAlgorithm
from sparring.trainers.algorithms.callbacks import SelfPlayCallback
from sparring.trainers.run.checkpoint import Checkpoint, write_replay
from sparring.trainers.run.results import Progress
from sparring.trainers.run.tracking import NOT_MIRRORED, mirror
from sparring.trainers.self_play.clock import Spent

LOG_SECONDS = 1.0  # the metrics of quicker iterations are averaged into one point of a curve
SAVE_SECONDS = 30.0  # between checkpoints
SLOW_COPY_SECONDS = 0.5  # if copying the weights takes longer, checkpoints are as much rarer
MOST_RARER = 10
REPLAY_SECONDS = 600.0  # between copies of the replay buffer, which can be gigabytes


class MLflowCallback(SelfPlayCallback):
    """Logs metrics, which are held back until `commit`, and mirrors the run to a shared MLflow."""

    def __init__(self, tracker: Tracker, spent: Spent) -> None:
        self.tracker, self._logged = tracker, spent
        self.uploads = Background()
        self._pending: dict[str, list[float]] = defaultdict(list)
        self._has_news = False

    def on_policy_trained(self, *, algorithm: SelfPlayAlgorithm, metrics: dict[str, float]) -> None:
        for name, value in metrics.items():
            self._pending[f"train/{name}"].append(value)
        if algorithm.state.seconds - self._logged.seconds >= LOG_SECONDS:
            self.log_means(algorithm.state.clock.spent)

    def on_snapshot_rated(self, *, algorithm: Any, step: int, metrics: dict[str, float]) -> None:
        self.tracker.log_metrics(metrics, step)
        self.commit(step)

    def on_train_result(self, **_: Any) -> None:
        if self._has_news and not self.uploads.is_busy:
            self._has_news = False
            self.uploads.start(self._send)

    def log_means(self, spent: Spent) -> None:
        """End the present point of the training curves."""
        if self._pending:
            means = {name: fmean(values) for name, values in self._pending.items()}
            means["train/steps_per_second"] = _speed(self._logged, spent)
            self.tracker.log_metrics(means, spent.steps)
            self._pending.clear()
            self._logged = spent

    def commit(self, step: int) -> None:
        """Let MLflow have the metrics up to a step that a checkpoint has reached."""
        self.tracker.commit(step)
        self._has_news = True

    def start_mirror(self, store: Store, step: int) -> None:
        """Upload a copy of the run's folder, in which no file may be half written now."""
        names = files_in(store.folder, NOT_MIRRORED)
        copy = copy_for_upload(store, names)

        def upload() -> None:
            try:
                self._send()
                self.tracker.mirror(copy, lambda: names, step)
            finally:
                shutil.rmtree(copy)

        self.uploads.start(upload)

    def mirror_now(self, folder: Path, step: int) -> None:
        self.uploads.wait()
        self._send()
        mirror(self.tracker, folder, step)

    def _send(self) -> None:
        self.tracker.connect()
        self.tracker.send()


class CheckpointCallback(SelfPlayCallback):
    """Saves before each snapshot and now and then, and has what is saved mirrored."""

    def __init__(self, folder: Path, checkpoint: Checkpoint, mlflow: MLflowCallback) -> None:
        self._folder, self._checkpoint, self._mlflow = folder, checkpoint, mlflow
        self.writes = Background()
        self._saved, self._saved_replay = checkpoint.clock.spent, checkpoint.seconds
        self._run_id = checkpoint.mlflow_run_id
        self._is_mirrored = self._is_trimmed = True
        self._interval = SAVE_SECONDS

    def on_league_update_start(self, *, algorithm: SelfPlayAlgorithm) -> None:
        self.writes.wait()
        self._after_saving(algorithm)
        algorithm.league.checkpoint = self._start_saving(algorithm)

    def on_train_result(self, *, algorithm: SelfPlayAlgorithm, **_: Any) -> None:
        seconds, run_id = algorithm.state.seconds, self._mlflow.tracker.run_id
        if seconds - self._saved_replay >= REPLAY_SECONDS:
            write = functools.partial(write_replay, self._folder)
            algorithm.replay_buffer.save_in_background(write)
            self._saved_replay = seconds
        if not self.writes.is_busy:
            self._after_saving(algorithm)
            if seconds - self._saved.seconds >= self._interval or self._run_id != run_id:
                self._start_saving(algorithm)

    def save(self, algorithm: SelfPlayAlgorithm) -> None:
        """Write a checkpoint, and wait until it is on disk."""
        self._start_saving(algorithm)
        self.writes.wait()

    def save_replay(self, algorithm: SelfPlayAlgorithm) -> None:
        write_replay(self._folder, algorithm.replay_buffer.contents())

    def _after_saving(self, algorithm: SelfPlayAlgorithm) -> None:
        """Free the memory of the last checkpoint, and mirror it if that is due."""
        mlflow = self._mlflow
        if not self._is_trimmed:
            release_freed_memory()
            self._is_trimmed = True
        is_ready = self._run_id == mlflow.tracker.run_id and not mlflow.uploads.is_busy
        if is_ready and mlflow.tracker.mirror_is_due and not self._is_mirrored:
            mlflow.start_mirror(algorithm.league.store, self._saved.steps)
            self._is_mirrored = True

    def _start_saving(self, algorithm: SelfPlayAlgorithm) -> Future[None]:
        self.writes.wait()  # first, so that two copies of large tensors are never held
        began = time.monotonic()
        state, self._run_id = algorithm.capture(), self._mlflow.tracker.run_id
        rarer = (time.monotonic() - began) / SLOW_COPY_SECONDS
        self._interval = SAVE_SECONDS * min(max(rarer, 1), MOST_RARER)
        checkpoint = replace(self._checkpoint, **vars(state), mlflow_run_id=self._run_id)
        self._saved, self._is_mirrored, self._is_trimmed = state.clock.spent, False, False
        self._mlflow.log_means(state.clock.spent)

        def write() -> None:
            checkpoint.write(self._folder)
            self._mlflow.commit(checkpoint.steps)

        return self.writes.start(write)


class ProgressCallback(SelfPlayCallback):
    """Hands a `Progress` to the caller after each iteration."""

    def __init__(self, report: Callable[[Progress], None], algorithm: SelfPlayAlgorithm) -> None:
        self._report, self._began = report, algorithm.state.clock.spent
        self._done_at_first = algorithm.state.clock.progress(algorithm.settings)
        self._metrics: dict[str, float] = {}

    def on_policy_trained(self, *, algorithm: SelfPlayAlgorithm, metrics: dict[str, float]) -> None:
        self._metrics |= {f"train/{name}": float(value) for name, value in metrics.items()}

    def on_snapshot_rated(self, *, algorithm: Any, step: int, metrics: dict[str, float]) -> None:
        self._metrics |= {metric_name(name): float(value) for name, value in metrics.items()}

    def on_train_result(
        self, *, algorithm: SelfPlayAlgorithm, result: dict[str, Any], **_: Any
    ) -> None:
        self.report(algorithm, result["league"])

    def report(self, algorithm: SelfPlayAlgorithm, league: dict[str, float] | None = None) -> None:
        clock, league = algorithm.state.clock, league or algorithm.league.metrics()
        done = clock.progress(algorithm.settings)
        seconds = clock.spent.seconds - self._began.seconds
        seconds_left = seconds / max(done - self._done_at_first, 1e-9) * (1 - done)
        elo, mean_score = league.get("elo"), league.get("mean_score")
        speed = _speed(self._began, clock.spent) if seconds else 0.0
        rest = done, seconds_left, league.get("mean_return"), dict(self._metrics)
        self._report(Progress(clock.spent.steps, speed, elo, mean_score, *rest))


def _speed(then: Spent, now: Spent) -> float:
    return (now.steps - then.steps) / (now.seconds - then.seconds)
