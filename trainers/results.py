"""What a run tells its caller, along the way and at the end."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class Progress:
    steps: int
    steps_per_second: float
    elo: float | None
    """Of the latest rated snapshot. In a single-player game, `mean_score` stands in its place."""
    mean_score: float | None
    done: float
    """The share of the run's budget that is spent, from 0 to 1."""
    seconds_left: float


@dataclass(frozen=True)
class TrainResult:
    run_id: str
    steps: int
    """Moves that the policy has learned from, since the run began."""
    games: int
    """The training games that have finished."""
    seconds: float
    """Training time since the run began, with the rating and saving between iterations."""
    steps_per_second: float
    snapshots: int
    elo: float | None
    """Of the final snapshot. In a single-player game, `mean_score` stands in its place."""
    mean_score: float | None
    measures: dict[str, float]
    """Its exact distance from perfect play, in a solved game."""
    interrupted: bool
    """Whether a signal stopped the run before its budget was spent."""
    report: Path
    mlflow_run_id: str | None
    """None if MLflow's server has been down since the run began."""


@dataclass(frozen=True)
class SeedsResult:
    run_id: str
    """What the runs' ids begin with."""
    runs: list[TrainResult]
    steps: int
    """Of all the runs together, as are `steps_per_second` and `snapshots`."""
    steps_per_second: float
    snapshots: int
    mlflow_run_id: str | None
    """That of the first run."""
    interrupted: bool
    report: Path
    """It compares the runs. After an interruption, it is that of the run that was stopped."""

    @classmethod
    def of(cls, run_id: str, runs: list[TrainResult], report: Path) -> Self:
        steps, seconds = sum(run.steps for run in runs), sum(run.seconds for run in runs)
        totals = steps, steps / seconds if seconds else 0.0, sum(run.snapshots for run in runs)
        return cls(run_id, runs, *totals, runs[0].mlflow_run_id, runs[-1].interrupted, report)
