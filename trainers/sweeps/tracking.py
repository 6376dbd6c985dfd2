"""A sweep in MLflow: one run for itself, and nested under that, one for each of its runs."""

import contextlib
from pathlib import Path

from sparring.infra.errors import ServiceError
from sparring.infra.tracking.tracker import Tracker
from sparring.league.store.folders import files_in
from sparring.league.sweeps.record import SweepRecord, Trial
from sparring.trainers.config.plan import Plan
from sparring.trainers.config.schema import Values
from sparring.trainers.run import tracking
from sparring.trainers.run.checkpoint import Checkpoint, is_run, mlflow_run_of

PARENT, STATUS = "mlflow.parentRunId", "sparring.trial"


class SweepTracking:
    def __init__(self, folder: Path, record: SweepRecord, experiment: str, recipe: Values) -> None:
        self.recipe = recipe
        """What the config's file says, which each run keeps."""
        self._folder, self._record = folder, record
        self._runs: dict[str, Tracker] = {}
        self._sweep = Tracker(
            folder.parent, experiment, folder.name, record.mlflow_run_id, step=record.step
        )
        record.mlflow_run_id = self._sweep.run_id
        design = record.design.model_dump(exclude={"config", "space"})
        space = {f"space.{key}": str(domain) for key, domain in record.design.space.items()}
        self._sweep.log_params(design | space | {"game": record.game})

    def begin_stage(self, trial: Trial, plan: Plan, checkpoint: Checkpoint) -> None:
        """Open the trial's MLflow run, and name it in the checkpoint."""
        if tracker := self._runs.get(trial.run_id):
            tracker.log_params(checkpoint.settings)
        else:
            checkpoint.mlflow_run_id = trial.mlflow_run_id
            tracker = tracking.open_tracker(self._folder.with_name(trial.run_id), plan, checkpoint)
            self._runs[trial.run_id] = tracker
            self._nest(tracker)
        trial.mlflow_run_id = checkpoint.mlflow_run_id = tracker.run_id
        self._record.write(self._folder)

    def end_stage(self, trial: Trial, is_scored: bool) -> None:
        """Send the metrics that have come in the run's folder, and mirror that."""
        tracker, folder = self._runs[trial.run_id], self._folder.with_name(trial.run_id)
        if not is_run(folder):
            return
        tracker.reload_outbox(folder, trial.mlflow_run_id)
        if is_scored:
            tracker.log_metrics({"sweep/score": trial.stages[-1].score}, trial.stages[-1].step)
        trial.mlflow_run_id, checkpoint = tracker.connect(), Checkpoint.read(folder)
        if mlflow_run_of(folder) != trial.mlflow_run_id:  # MLflow was down when the stage began
            checkpoint.mlflow_run_id = trial.mlflow_run_id
            checkpoint.write(folder)
        self._nest(tracker)
        tracker.flush()
        tracking.mirror(tracker, folder, checkpoint.steps)

    def end_run(self, trial: Trial) -> None:
        if tracker := self._runs.pop(trial.run_id, None):
            tracker.set_tag(STATUS, trial.status)
            if trial.stages:
                folder = self._folder.with_name(trial.run_id)
                tracking.log_files(tracker, folder, trial.stages[-1].step)
            tracking.close(tracker, "FAILED" if trial.status == "failed" else "FINISHED")

    def update_sweep(self, force: bool = False) -> None:
        record, best = self._record, self._record.ranked()[0]
        metrics = {"sweep/ended": record.ended_trials}
        scores = {} if best.score is None else {"sweep/score": best.score}
        self._sweep.log_metrics(metrics | scores, record.step)
        record.mlflow_run_id = self._sweep.connect(force)
        self._sweep.flush()
        self._sweep.mirror(self._folder, lambda: files_in(self._folder), record.step, force=True)

    def describe(self, verdict: str, files: list[Path]) -> None:
        self._sweep.describe(f"```text\n{verdict.replace('`', '')[:3_000]}\n```")
        self.update_sweep(force=True)
        for file in files:
            self._sweep.log_artifact(file)

    def close(self, status: str) -> None:
        for tracker in self._runs.values():
            with contextlib.suppress(ServiceError):  # of which the sweep's own run tells
                tracker.close("KILLED")
        tracking.close(self._sweep, status)

    def _nest(self, tracker: Tracker) -> None:
        if self._sweep.run_id:
            tracker.set_tag(PARENT, self._sweep.run_id)
            tracker.send()
