"""The run loop: train, save, admit a snapshot to the league, and tell MLflow."""

import contextlib
import math
import platform
import time
from collections import defaultdict
from collections.abc import Callable
from importlib import metadata
from statistics import fmean

import yaml

from sparring.envs.errors import InputError
from sparring.infra.tracking import Tracker
from sparring.league.matchmaking import Matchmaker
from sparring.league.pool import Pool
from sparring.league.report import write_report
from sparring.league.store import FILE, Store
from sparring.players.runs import snapshot_path
from sparring.players.snapshot import Snapshot
from sparring.players.solved import grade
from sparring.players.storage import write_atomically
from sparring.trainers.checkpoint import Checkpoint
from sparring.trainers.plan import Plan
from sparring.trainers.ppo import TRAIN, SelfPlayPPO
from sparring.trainers.results import Progress, TrainResult
from sparring.trainers.signals import stop_requests

LOG_SECONDS = 1.0  # the figures of quicker iterations are averaged into one point of a curve
SAVE_SECONDS = 30.0  # between checkpoints, at most
PACKAGES = ("sparring", "ray", "torch", "numba", "numpy", "gymnasium", "pettingzoo", "mlflow")


def run(plan: Plan, state: Checkpoint, on_progress: Callable[[Progress], None]) -> TrainResult:
    """Train from `state` until the plan's budget is spent, or a signal asks to stop."""
    with contextlib.ExitStack() as stack:
        tracker = Tracker(plan.folder.parent, plan.game.name, plan.folder.name, state.mlflow_run_id)
        status = "FAILED"
        stack.callback(lambda: tracker.close(status))
        state.mlflow_run_id = tracker.run_id
        versions = {f"version.{name}": metadata.version(name) for name in PACKAGES}
        tracker.log_params(
            state.settings | versions | {"version.python": platform.python_version()}
        )

        algorithm = SelfPlayPPO.build(plan.game, plan.settings, plan.runners)
        stack.callback(algorithm.stop)
        if state.tensors:
            algorithm.load_tensors(state.tensors)
            algorithm.steps = state.steps
        else:
            state.tensors = algorithm.tensors()
            state.write(plan.folder)  # from here on, the folder is a run that can be resumed
        config = yaml.safe_dump(plan.settings.model_dump(mode="json"), sort_keys=False)
        write_atomically(plan.folder / "config.yaml", config.encode())

        stop = stack.enter_context(stop_requests())
        loop = _Loop(plan, state, algorithm, stack.enter_context(_open_store(plan)), tracker)
        while plan.share_done(state.steps, state.seconds) < 1 and not stop.is_set():
            loop.iterate()
            on_progress(loop.progress())
        result = loop.finish()
        status = "KILLED" if result.interrupted else "FINISHED"
        return result


def _open_store(plan: Plan) -> Store:
    if (plan.folder / FILE).exists():
        return Store(plan.folder)
    opening_steps, seed = plan.game.opening_steps, plan.settings.seed
    return Store.create(plan.folder, plan.game, kind="run", seed=seed, opening_steps=opening_steps)


class _Loop:
    """Whatever happens, the checkpoint is written first.

    So neither the league nor MLflow ever holds a step that a resume would reach a second time.
    """

    def __init__(
        self, plan: Plan, state: Checkpoint, algorithm: SelfPlayPPO, store: Store, tracker: Tracker
    ) -> None:
        self._plan, self._state, self._algorithm = plan, state, algorithm
        self._store, self._tracker = store, tracker
        self._figures: dict[str, list[float]] = defaultdict(list)
        self._pool = Pool(store, plan.settings.rating, plan.anchors)
        self._snapshot_step = max(self._pool.steps, default=-1)
        if self._snapshot_step < state.steps:
            self._snapshot()
        self._elo = self._pool.write_index()[store.snapshots()[state.steps].name].elo
        self._matchmaker = Matchmaker(
            plan.settings.self_play, self._pool, plan.baselines, plan.settings.seed, state.swaps
        )
        self._origin = time.monotonic() - state.seconds
        self._began = self._logged = state.steps, state.seconds
        self._saved = state.seconds

    def iterate(self) -> None:
        state, algorithm = self._state, self._algorithm
        algorithm.lineup = self._matchmaker.lineup(state.steps)
        figures = algorithm.train()[TRAIN]
        if not all(map(math.isfinite, figures.values())):
            raise InputError(
                f"The loss diverged at step {algorithm.steps:,}. The last checkpoint is intact: "
                "resume with a lower ppo.learning_rate."
            )
        state.steps, state.iterations = algorithm.steps, state.iterations + 1
        state.seconds = time.monotonic() - self._origin
        for name, value in figures.items():
            self._figures[f"train/{name}"].append(value)

        if state.seconds - self._logged[1] >= LOG_SECONDS:
            self._log()
        if state.steps - self._snapshot_step >= self._plan.settings.self_play.save_steps:
            self._save()
            self._snapshot()
        elif state.seconds - self._saved >= SAVE_SECONDS:
            self._save()

    def progress(self) -> Progress:
        state, settings = self._state, self._plan.settings
        speed = self._speed_since(*self._began)
        left = min(
            ((settings.steps or math.inf) - state.steps) / speed,
            (settings.time or math.inf) - state.seconds,
        )
        done = self._plan.share_done(state.steps, state.seconds)
        return Progress(state.steps, speed, self._elo, done, max(left, 0.0))

    def finish(self) -> TrainResult:
        state, folder = self._state, self._plan.folder
        self._save()
        if self._snapshot_step < state.steps:
            self._snapshot()
        report = write_report(self._store)
        self._tracker.log_artifact(report)
        self._tracker.log_artifact(folder / "config.yaml")
        self._tracker.log_artifact(snapshot_path(folder, state.steps), "snapshots")
        return TrainResult(
            run_id=folder.name,
            steps=state.steps,
            seconds=state.seconds,
            steps_per_second=state.steps / state.seconds if state.steps else 0.0,
            snapshots=len(self._pool.steps),
            elo=self._elo,
            measures=grade(self._pool.player(state.steps)),
            interrupted=self._plan.share_done(state.steps, state.seconds) < 1,
            report=report,
            mlflow_run_id=self._tracker.run_id,
        )

    def _speed_since(self, steps: int, seconds: float) -> float:
        return (self._state.steps - steps) / (self._state.seconds - seconds)

    def _log(self) -> None:
        state = self._state
        if self._figures:
            means = {name: fmean(values) for name, values in self._figures.items()}
            means["train/steps_per_second"] = self._speed_since(*self._logged)
            self._tracker.log_metrics(means, state.steps)
            self._figures.clear()
            self._logged = state.steps, state.seconds

    def _save(self) -> None:
        state = self._state
        state.tensors = self._algorithm.tensors()
        state.write(self._plan.folder)
        self._saved = state.seconds
        self._log()
        self._tracker.flush()

    def _snapshot(self) -> None:
        plan, step = self._plan, self._state.steps
        settings, weights = plan.settings, self._algorithm.weights()
        figures = self._pool.add(
            Snapshot(plan.game, settings.network, step, settings.seed, settings.sample, weights)
        )
        self._snapshot_step, self._elo = step, figures["league/elo"]
        self._tracker.log_metrics(figures, step)
        self._tracker.flush()
