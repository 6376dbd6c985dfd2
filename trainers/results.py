"""What a run tells its caller, along the way and at the end."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Progress:
    steps: int
    steps_per_second: float
    elo: float | None
    """Of the latest snapshot. In a single-player game, `mean_score` stands in its place."""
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
    """Training time since the run began, rating and saving included."""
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
    mlflow_run_id: str
