"""One stage of a trial, as a worker runs it: on a copy of its run's folder, away from MLflow."""

import io
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from sparring.core.errors import InputError
from sparring.infra.errors import ServiceError
from sparring.infra.tracking.tracker import OfflineTracker
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.store import database, transfer
from sparring.league.sweeps.yardstick import Yardstick
from sparring.players.player import Player
from sparring.players.snapshots.loading import SnapshotOptions, load_file
from sparring.players.snapshots.runs import snapshot_path
from sparring.trainers.config.plan import Plan
from sparring.trainers.run.checkpoint import Checkpoint
from sparring.trainers.run.resources import Resources
from sparring.trainers.run.results import Progress


@dataclass(frozen=True)
class StageJob:
    plan: Plan
    checkpoint: Checkpoint
    archive: bytes | None
    """The run's folder, unless the run is yet to begin."""
    share: float
    """The share of the run's budget at which the stage ends."""
    yardstick: Yardstick | None
    """None for a control, which is scored once all controls have trained."""


@dataclass
class StageOutcome:
    archive: bytes | None = None
    step: int | None = None
    """The step at which the stage ended, or None if it was stopped or failed before."""
    score: float | None = None
    notes: list[str] = field(default_factory=list)
    error: str | None = None


def run_stage(job: StageJob, should_stop: Callable[[float], bool]) -> StageOutcome:
    """Train and score. `should_stop` gets the share of the run that is done, at each iteration."""
    outcome = StageOutcome()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, job.checkpoint.run_id)
        folder.mkdir()
        try:
            if job.archive:
                transfer.unpack(io.BytesIO(job.archive), folder)
            _train(job, folder, should_stop, outcome)
        except Exception as error:  # which must cost only this trial
            outcome.step, outcome.error = None, describe(error)
        if (folder / database.FILE).exists():
            outcome.archive = packed(folder)
    return outcome


def packed(folder: Path) -> bytes:
    transfer.pack(folder, archive := io.BytesIO())
    return archive.getvalue()


def describe(error: Exception) -> str:
    """Return the cause of a trial's failure, without the advice on resuming a single run."""
    cause = str(error).partition("\n")[0].partition(" The last checkpoint")[0]
    is_ours = isinstance(error, InputError | ServiceError)
    return cause if is_ours else f"{type(error).__name__}: {cause}"


def snapshot_player(plan: Plan, folder: Path, step: int) -> Player:
    """Return a snapshot of the run in that folder, whose network is the one that the plan names."""
    network = plan.settings.network
    options = SnapshotOptions(network=network.kind if network.is_users else None)
    player = load_file(snapshot_path(folder, step), plan.game, options)
    player.name = folder.name
    return player


def _train(
    job: StageJob, folder: Path, should_stop: Callable[[float], bool], outcome: StageOutcome
) -> None:
    from sparring.trainers.run.loop import run  # RLlib takes seconds to import

    plan, checkpoint = replace(job.plan, folder=folder), job.checkpoint
    done, is_stopped = checkpoint.clock.progress(plan.settings), False

    def on_progress(progress: Progress) -> None:
        nonlocal done, is_stopped
        done, is_stopped = progress.done, is_stopped or should_stop(progress.done)

    tracker = OfflineTracker(folder, checkpoint.mlflow_run_id, checkpoint.steps)
    resources = Resources(plan.settings.workers or 0, gpus=0)
    pauses = lambda: is_stopped or done >= job.share  # noqa: E731
    result = run(folder, plan, resources, checkpoint, on_progress, tracker, pauses)
    with database.Store(folder) as store:  # whose own ratings the sweep does not use
        on_ratings = set(LeagueSummary.of(store).standings.notes) - set(plan.game.notes)
    outcome.notes = [note for note in result.notes if note not in on_ratings]
    if done >= job.share:
        outcome.step = result.steps
        if job.yardstick:
            outcome.score, notes = job.yardstick.score(snapshot_player(plan, folder, result.steps))
            outcome.notes += notes
