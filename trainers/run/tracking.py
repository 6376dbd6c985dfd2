"""A run in MLflow: opening it, and sending it the run's files."""

import logging
import platform
from importlib import metadata
from pathlib import Path

from sparring.infra.errors import ServiceError
from sparring.infra.tracking import outbox
from sparring.infra.tracking.client import has_tracking_uri
from sparring.infra.tracking.tracker import PreviousRun, Tracker
from sparring.league.store.folders import files_in
from sparring.players.snapshots.runs import snapshot_path
from sparring.trainers.config.plan import Plan
from sparring.trainers.run.checkpoint import PREVIOUS, REPLAY_FILE, Checkpoint, mlflow_run_of

PACKAGES = ("sparring", "ray", "torch", "numba", "numpy", "gymnasium", "pettingzoo", "mlflow")
NOT_MIRRORED = PREVIOUS, REPLAY_FILE, outbox.FILE

log = logging.getLogger(__name__)


def open_tracker(folder: Path, plan: Plan, checkpoint: Checkpoint) -> Tracker:
    """Open the MLflow run, and bring the checkpoint in line with it and with the folder's name."""
    run_id, origin = checkpoint.mlflow_run_id, None
    if run_id and checkpoint.run_id != folder.name:
        is_copy = mlflow_run_of(folder.with_name(checkpoint.run_id)) == run_id
        origin, run_id = PreviousRun(run_id, checkpoint.run_id, is_copy), None
    names = plan.game.name, folder.name
    tracker = Tracker(folder.parent, *names, run_id, folder, checkpoint.steps, origin)
    checkpoint.run_id, checkpoint.mlflow_run_id = folder.name, tracker.run_id
    versions = {f"version.{name}": metadata.version(name) for name in PACKAGES}
    versions["version.python"] = platform.python_version()
    tracker.log_params(checkpoint.settings | versions)
    return tracker


def mirror(tracker: Tracker, folder: Path, step: int) -> None:
    """Update any mirror of the folder now. Nothing may be writing to it."""
    tracker.mirror(folder, lambda: files_in(folder, NOT_MIRRORED), step, force=True)


def log_files(tracker: Tracker, folder: Path, step: int) -> None:
    """Upload the report, the config and the snapshot of that step."""
    tracker.log_artifact(folder / "report.html")
    tracker.log_artifact(folder / "config.yaml")
    if not has_tracking_uri():  # where the mirror has them all
        tracker.log_artifact(snapshot_path(folder, step), "snapshots")


def close(tracker: Tracker, status: str) -> None:
    try:
        tracker.close(status)
    except ServiceError as error:
        log.warning("%s Once that is mended, --resume sends it the rest.", error)
