"""The run loop: train, save, admit a snapshot to the league, and tell MLflow."""

import contextlib
import math
import pkgutil
import platform
import time
from collections import defaultdict
from collections.abc import Callable
from importlib import metadata
from statistics import fmean

import yaml

from sparring.envs.errors import InputError
from sparring.infra.signals import stop_requests
from sparring.infra.tracking import Tracker
from sparring.league.folders import empty
from sparring.league.matchmaking import Matchmaker
from sparring.league.pool import Pool
from sparring.league.report import write_report
from sparring.league.store import FILE, Store
from sparring.players.runs import snapshot_path
from sparring.players.snapshot import Snapshot
from sparring.players.storage import write_atomically
from sparring.trainers import checkpoint
from sparring.trainers.algorithm import TRAIN, SelfPlay
from sparring.trainers.checkpoint import Checkpoint, read_replay, write_replay
from sparring.trainers.phases import Spent
from sparring.trainers.plan import Plan
from sparring.trainers.results import Progress, TrainResult

ALGORITHMS = {
    "ppo": "sparring.trainers.ppo.algorithm:SelfPlayPPO",
    "dqn": "sparring.trainers.dqn.algorithm:SelfPlayDQN",
}
LOG_SECONDS = 1.0  # the figures of quicker iterations are averaged into one point of a curve
SAVE_SECONDS = 30.0  # between checkpoints, at most
REPLAY_SECONDS = 600.0  # between copies of the replay, which can be gigabytes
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

        kind: type[SelfPlay] = pkgutil.resolve_name(ALGORITHMS[plan.settings.algorithm])
        algorithm = kind.build(plan.game, plan.settings, plan.runners)
        stack.callback(algorithm.stop)
        if state.tensors:
            algorithm.load_tensors(state.tensors)
            algorithm.steps, algorithm.games, _ = state.clock.spent
            if replay := read_replay(plan.folder):
                algorithm.load_memory(replay)
            del replay
        else:
            if first := plan.first_weights():
                algorithm.load_weights(first.weights)
            state.tensors = algorithm.tensors()
            empty(plan.folder, checkpoint.FILE)  # what --force replaces, now that all else works
            state.write(plan.folder)  # from here on, the folder is a run that can be resumed
        config = yaml.safe_dump(plan.settings.model_dump(mode="json"), sort_keys=False)
        write_atomically(plan.folder / "config.yaml", config.encode())

        stop = stack.enter_context(stop_requests())
        loop = _Loop(plan, state, algorithm, stack.enter_context(_open_store(plan)), tracker)
        while state.clock.progress(plan.settings) < 1 and not stop:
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
        self, plan: Plan, state: Checkpoint, algorithm: SelfPlay, store: Store, tracker: Tracker
    ) -> None:
        self._plan, self._state, self._algorithm = plan, state, algorithm
        self._store, self._tracker = store, tracker
        self._figures: dict[str, list[float]] = defaultdict(list)
        rivals, settings = list(plan.rivals.values()), plan.settings
        self._pool = Pool(store, settings.rating, rivals, settings.network)
        self._snapshot_step = max(self._pool.steps, default=-1)
        if self._snapshot_step < state.steps:
            self._snapshot()
        self._strength = self._pool.write_index()[store.snapshots()[state.steps].name].figure
        self._matchmaker = Matchmaker(settings.self_play, self._pool, settings.seed, state.swaps)
        self._origin = time.monotonic() - state.seconds
        self._began = self._logged = state.steps, state.seconds
        self._progress_at_first = state.clock.progress(settings)
        self._saved = self._saved_replay = state.seconds

    def iterate(self) -> None:
        state, algorithm, settings = self._state, self._algorithm, self._plan.settings
        phase = state.clock.phase
        algorithm.game, baselines, latest_ratio = self._plan.stages[phase]
        algorithm.lineup = self._matchmaker.lineup(state.steps, baselines, latest_ratio)
        algorithm.progress = state.clock.progress(settings)
        figures = algorithm.train()[TRAIN] | ({"phase": phase} if settings.phases else {})
        if not all(map(math.isfinite, figures.values())):
            raise InputError(
                f"The loss diverged at step {algorithm.steps:,}. The last checkpoint is intact: "
                f"resume with a lower {settings.algorithm}.learning_rate."
            )
        state.iterations += 1
        seconds = time.monotonic() - self._origin
        state.clock.advance(Spent(algorithm.steps, algorithm.games, seconds), settings)
        for name, value in figures.items():
            self._figures[f"train/{name}"].append(value)

        if seconds - self._logged[1] >= LOG_SECONDS:
            self._log()
        due = state.steps - self._snapshot_step >= settings.self_play.save_steps
        if due or state.clock.phase != phase:
            self._save()
            self._snapshot()
        elif seconds - self._saved >= SAVE_SECONDS:
            self._save()
        if seconds - self._saved_replay >= REPLAY_SECONDS:
            self._save_replay()

    def progress(self) -> Progress:
        state = self._state
        done = state.clock.progress(self._plan.settings)
        pace = (state.seconds - self._began[1]) / max(done - self._progress_at_first, 1e-9)
        speed = self._speed_since(*self._began)
        return Progress(state.steps, speed, *self._elo_and_score(), done, pace * (1 - done))

    def finish(self) -> TrainResult:
        state, folder = self._state, self._plan.folder
        self._save()
        self._save_replay()
        if self._snapshot_step < state.steps:
            self._snapshot()
        report = write_report(self._store)
        self._tracker.log_artifact(report)
        self._tracker.log_artifact(folder / "config.yaml")
        self._tracker.log_artifact(snapshot_path(folder, state.steps), "snapshots")
        elo, mean_score = self._elo_and_score()
        return TrainResult(
            run_id=folder.name,
            steps=state.steps,
            games=state.clock.spent.games,
            seconds=state.seconds,
            steps_per_second=state.steps / state.seconds if state.steps else 0.0,
            snapshots=len(self._pool.steps),
            elo=elo,
            mean_score=mean_score,
            measures=self._store.measures_of(self._store.snapshots()[state.steps].id),
            interrupted=state.clock.progress(self._plan.settings) < 1,
            report=report,
            mlflow_run_id=self._tracker.run_id,
        )

    def _elo_and_score(self) -> tuple[float | None, float | None]:
        return (self._strength, None) if self._plan.game.seats == 2 else (None, self._strength)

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

    def _save_replay(self) -> None:
        write_replay(self._plan.folder, self._algorithm.memory())
        self._saved_replay = self._state.seconds

    def _snapshot(self) -> None:
        plan, step = self._plan, self._state.steps
        settings, weights = plan.settings, self._algorithm.weights()
        figures = self._pool.add(
            Snapshot(plan.game, settings.network, step, settings.seed, settings.sample, weights)
        )
        self._snapshot_step = step
        self._strength = figures.get("league/elo", figures.get("league/mean_score", 0.0))
        self._tracker.log_metrics(figures, step)
        self._tracker.flush()
