"""The driver's side of a sweep, which alone writes its record, its runs' folders and MLflow.

A run's folder is updated before the record, so a stage that a kill leaves unrecorded is scored
again, and not trained again.
"""

import contextlib
import io
import logging
import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sparring.core.errors import InputError
from sparring.league.store import transfer
from sparring.league.sweeps.record import Stage, StageStart, Status, SweepRecord, Trial
from sparring.league.sweeps.yardstick import Yardstick
from sparring.players.champions import earlier_champion
from sparring.players.snapshots.runs import snapshot_path
from sparring.players.snapshots.snapshot import Snapshot
from sparring.trainers.config.plan import Plan
from sparring.trainers.config.schema import Values, flatten
from sparring.trainers.run.checkpoint import FILE, Checkpoint, is_run
from sparring.trainers.run.launch import begin, resumed
from sparring.trainers.self_play.state import initial_tensors
from sparring.trainers.sweeps.results import SweepProgress
from sparring.trainers.sweeps.stage import (
    StageJob,
    StageOutcome,
    describe,
    packed,
    snapshot_player,
)
from sparring.trainers.sweeps.tracking import SweepTracking

ATTEMPTS = 3  # at one stage, if its worker dies each time

log = logging.getLogger(__name__)


class Report(NamedTuple):
    """What a trial tells Tune after a stage."""

    stage: int
    score: float | None
    """Higher is better. It is None for a trial that has failed or was interrupted."""
    is_over: bool


class Coordinator:
    """Answers the calls of the trials. Its methods all run in the driver's own thread."""

    def __init__(
        self,
        folder: Path,
        record: SweepRecord,
        yardstick: Yardstick,
        tracking: SweepTracking,
        scratch: Path,
        stop: list[int],
        on_progress: Callable[[SweepProgress], None],
    ) -> None:
        """`stop` gets the signals that ask to stop. `scratch` is for PBT's donors' weights."""
        self.record, self.design, self.yardstick = record, record.design, yardstick
        self._folder, self._home, self._scratch = folder, folder.parent, scratch
        self._tracking, self._stop, self._on_progress = tracking, stop, on_progress
        self._running: set[str] = set()
        self._attempts: Counter[tuple[str, int]] = Counter()
        self._done: dict[str, float] = {}
        self._trained: dict[str, int] = {}  # the last step of each control that awaits its score

    @property
    def is_stopping(self) -> bool:
        return bool(self._stop)

    @property
    def has_stopped(self) -> bool:
        return self.is_stopping and not self._running

    def begin_stage(
        self, run_id: str, number: int, overrides: Values, donor: str | None
    ) -> StageJob | Report:
        """Return the work of the trial's stage, or its report if there is nothing to do."""
        trial = self.record[run_id]
        self._running.discard(run_id)
        if self.is_stopping or trial.status != "unfinished" or len(trial.stages) >= number:
            return self._report(trial, number)
        self._attempts[run_id, number] += 1
        folder, last_step = self._home / run_id, trial.stages[-1].step if trial.stages else 0
        try:
            if self._attempts[run_id, number] > ATTEMPTS:
                raise InputError(f"Its worker died {ATTEMPTS} times.")
            steps = Checkpoint.read(folder).steps if is_run(folder) else 0
            if not trial.begun or steps == last_step:  # or else the stage goes on as it began
                trial.begun = StageStart(overrides=overrides, donor=donor)
            plan, checkpoint = self._prepare(trial, trial.begun.overrides, is_new=not steps)
        except InputError as error:
            self.end(trial, "failed", describe(error))
            return self._report(trial, number)
        if donor and steps == last_step:
            self._inherit(checkpoint, donor, number - 1)
        self._tracking.begin_stage(trial, plan, checkpoint)
        self._running.add(run_id)
        archive = packed(folder) if steps else None
        if trial in self.record.controls:
            return StageJob(plan, checkpoint, archive, 1.0, None)
        return StageJob(plan, checkpoint, archive, self.design.share(number), self.yardstick)

    def note_progress(self, run_id: str, done: float) -> bool:
        """Take the share of its budget that a trial has spent, and return whether it must stop."""
        self._done[run_id] = done
        self.show_progress()
        return self.is_stopping

    def end_stage(self, run_id: str, number: int, outcome: StageOutcome) -> StageJob | Report:
        """Keep what a worker has done. If a signal of its own cut that short, return the rest."""
        trial, folder = self.record[run_id], self._home / run_id
        if run_id not in self._running or not trial.begun:  # Tune has given that worker up
            return self._report(trial, number)
        self._running.discard(run_id)
        start = trial.begun
        if outcome.archive:
            transfer.update(io.BytesIO(outcome.archive), folder, first=FILE)
        trial.notes = list(dict.fromkeys([*trial.notes, *outcome.notes]))
        if outcome.step is not None and outcome.score is not None:
            trial.stages.append(Stage(step=outcome.step, score=outcome.score, **dict(start)))
            trial.begun = None
        elif outcome.step is not None:
            self._trained[run_id] = outcome.step
        self._tracking.end_stage(trial, is_scored=outcome.score is not None)
        if outcome.error:
            self.end(trial, "failed", outcome.error)
        elif len(trial.stages) == self.design.stages:
            self.end(trial, "finished")
        else:
            self._save()
        if outcome.step is None:
            return self.begin_stage(run_id, number, start.overrides, start.donor)
        return self._report(trial, number)

    def end(self, trial: Trial, status: Status, error: str | None = None) -> None:
        self._running.discard(trial.run_id)
        if trial.status == "unfinished":
            trial.status, trial.error = status, error
            if error:
                log.warning("%s failed: %s", trial.run_id, error)
            self._tracking.end_run(trial)
            self._save()

    def score_controls(self, plan: Plan) -> None:
        """Make the trained controls shared opponents, if none are named, and score them."""
        steps = {run.run_id: run.stages[0].step for run in self.record.controls if run.stages}
        steps |= self._trained
        players = {name: snapshot_player(plan, self._home / name, steps[name]) for name in steps}
        if self.yardstick.needs_opponents and not self.design.opponents:
            opponents = [*self.yardstick.opponents, *map(players.__getitem__, sorted(players))]
            self.yardstick = replace(self.yardstick, opponents=opponents)
        self.record.opponents = [player.name for player in self.yardstick.opponents]
        for name, step in self._trained.items():
            score, notes = self.yardstick.score(players[name])
            control = self.record[name]
            control.stages.append(Stage(step=step, score=score, overrides={}))
            control.notes, control.begun = control.notes + notes, None
            self._tracking.end_stage(control, is_scored=True)
            self.end(control, "finished")

    def show_progress(self) -> None:
        runs = self.record.runs
        shares = (self._done.get(r.run_id, 0) if r.status == "unfinished" else 1 for r in runs)
        best, trials, ended = self.record.ranked()[0], self.record.trials, self.record.ended_trials
        leader = (best.run_id, best.score) if best.stages else (None, None)
        self._on_progress(SweepProgress(len(trials), ended, sum(shares) / len(runs), *leader))

    def _prepare(self, trial: Trial, overrides: Values, is_new: bool) -> tuple[Plan, Checkpoint]:
        folder = self._home / trial.run_id
        workers = self.design.config.get("workers") or 0
        changes = flatten(overrides) | {"seed": trial.seed, "workers": workers}
        if is_new:
            champion = earlier_champion(self.yardstick.game, self.record.champion)
            return begin(folder, self._tracking.recipe, self.design.config | changes, champion)
        return resumed(folder, None, changes, more_time=False)

    def _inherit(self, checkpoint: Checkpoint, donor: str, number: int) -> None:
        """Give a run the donor's weights, at a new step, since a step has only one snapshot."""
        weights = Snapshot.read(self._scratch / str(number) / donor).weights
        checkpoint.tensors = initial_tensors(weights)
        checkpoint.clock.spent = checkpoint.clock.spent._replace(steps=checkpoint.steps + 1)

    def _report(self, trial: Trial, number: int) -> Report:
        is_pbt = self.design.scheduler == "pbt" and trial not in self.record.controls
        is_last = self.is_stopping or number >= self.design.stages
        if len(trial.stages) < number:
            # Tune's synchronous PBT would wait for ever for a trial that had left.
            return Report(number, None, is_last or not is_pbt)
        stage = trial.stages[number - 1]
        if is_pbt and not is_last:
            self._keep_weights(trial, stage, number)
        return Report(number, self.record.sign * stage.score, is_last)

    def _keep_weights(self, trial: Trial, stage: Stage, number: int) -> None:
        """Copy the stage's snapshot, which its own run may prune before another has taken it."""
        (self._scratch / str(number)).mkdir(exist_ok=True)
        snapshot = snapshot_path(self._home / trial.run_id, stage.step)
        shutil.copyfile(snapshot, self._scratch / str(number) / trial.run_id)
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self._scratch / str(number - 2))

    def _save(self) -> None:
        self.record.write(self._folder)
        self._tracking.update_sweep()
        self.show_progress()
