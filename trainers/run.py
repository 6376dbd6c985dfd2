"""A run from start to end: its MLflow run, its algorithm, its folder and its league."""

import contextlib
import hashlib
import json
import logging
import pkgutil
import platform
from collections.abc import Callable
from importlib import metadata

import yaml

from sparring.infra.errors import ServiceError
from sparring.infra.signals import stop_requests
from sparring.infra.tracker import Tracker
from sparring.league.folders import empty
from sparring.league.store import FILE, Store
from sparring.players.storage import write_atomically
from sparring.trainers import checkpoint
from sparring.trainers.algorithm import SelfPlay
from sparring.trainers.checkpoint import Checkpoint, first_tensors, read_replay
from sparring.trainers.crew import Crew
from sparring.trainers.loop import Loop
from sparring.trainers.plan import Plan
from sparring.trainers.results import Progress, TrainResult

ALGORITHMS = {
    "ppo": "sparring.trainers.ppo.algorithm:SelfPlayPPO",
    "dqn": "sparring.trainers.dqn.algorithm:SelfPlayDQN",
    "alphazero": "sparring.trainers.alphazero.algorithm:AlphaZero",
    "afterstate": "sparring.trainers.afterstate.algorithm:AfterstateTD",
    "nnue": "sparring.trainers.nnue.algorithm:NNUETraining",
}
TABLES = "sparring.trainers.afterstate.tables:TableTD"
PACKAGES = ("sparring", "ray", "torch", "numba", "numpy", "gymnasium", "pettingzoo", "mlflow")
INCIDENTAL = {"seed", "time", "steps", "workers", "num_learners", "device", "bf16"}
"""Runs that differ only in these are of one recipe."""

log = logging.getLogger(__name__)


def run(
    plan: Plan, crew: Crew, state: Checkpoint, on_progress: Callable[[Progress], None]
) -> TrainResult:
    """Train from `state` until the plan's budget is spent, or a signal asks to stop."""
    with contextlib.ExitStack() as stack:
        folder = plan.folder
        tracker = Tracker(
            folder.parent, plan.game.name, folder.name, state.mlflow_run_id, folder, state.steps
        )
        status = "FAILED"
        stack.callback(lambda: _close(tracker, status))
        state.mlflow_run_id = tracker.run_id
        versions = {f"version.{name}": metadata.version(name) for name in PACKAGES}
        tracker.log_params(
            state.settings | versions | {"version.python": platform.python_version()}
        )

        name = TABLES if plan.settings.network.is_tables else ALGORITHMS[plan.settings.algorithm]
        kind: type[SelfPlay] = pkgutil.resolve_name(name)
        algorithm = kind.build(plan.game, plan.settings, *crew)
        stack.callback(algorithm.stop)
        if state.tensors:
            algorithm.load_tensors(state.tensors)
            algorithm.steps, algorithm.games, _ = state.clock.spent
            if replay := read_replay(folder):
                algorithm.load_memory(replay)
            del replay
        else:
            if first := plan.first_weights():
                algorithm.load_tensors(first_tensors(first.weights))
            state.tensors = algorithm.tensors()
            empty(folder, checkpoint.FILE)  # what --force replaces, now that all else works
            state.write(folder)  # from here on, the folder is a run that can be resumed
        config = yaml.safe_dump(plan.settings.model_dump(mode="json"), sort_keys=False)
        write_atomically(folder / "config.yaml", config.encode())

        stop = stack.enter_context(stop_requests())
        loop = Loop(plan, state, algorithm, stack.enter_context(_open_store(plan)), tracker)
        while state.clock.progress(plan.settings) < 1 and not stop:
            loop.iterate()
            on_progress(loop.progress())
        result = loop.finish()
        status = "KILLED" if result.interrupted else "FINISHED"
        return result


def _close(tracker: Tracker, status: str) -> None:
    try:
        tracker.close(status)
    except ServiceError:
        log.warning("MLflow is not up to date. Once it is back, --resume sends it the rest.")


def _open_store(plan: Plan) -> Store:
    settings = plan.settings
    if (plan.folder / FILE).exists():
        store = Store(plan.folder)
    else:
        began = {"kind": "run", "seed": settings.seed, "opening_steps": plan.game.opening_steps}
        store = Store.create(plan.folder, plan.game, (), **began)
    recipe = json.dumps(settings.model_dump(mode="json", exclude=INCIDENTAL), sort_keys=True)
    store.change_settings(
        initial_elo=settings.self_play.initial_elo,
        recipe=hashlib.sha256(recipe.encode()).hexdigest(),
    )
    store.commit()
    return store
