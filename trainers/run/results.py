"""What a run tells its caller, along the way and at the end."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from sparring.core.notebook import ShownAsReport
from sparring.league.exploitation.result import Exploitation
from sparring.league.ratings.scores import readable_score

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Progress:
    steps: int
    steps_per_second: float
    elo: float | None
    """The latest rated snapshot's Elo. A single-player game has `mean_score` in its place."""
    mean_score: float | None
    done: float
    """The share of the run's budget that is spent, from 0 to 1."""
    seconds_left: float
    mean_return: float | None = None
    """The latest rated snapshot's mean return against the anchors, unless only who wins counts."""
    metrics: dict[str, float] = field(default_factory=dict, repr=False, compare=False)
    """The latest value of each metric so far, by its name in MLflow."""

    def __str__(self) -> str:
        if self.mean_return is not None:
            strength = f"return {readable_score(self.mean_return)}"
        elif self.elo is None:
            strength = f"score {readable_score(self.mean_score or 0)}"
        else:
            strength = f"Elo {round(self.elo)}"
        minutes, seconds = divmod(round(self.seconds_left), 60)
        speed = f"{self.steps_per_second:,.0f} steps/s"
        return f"{self.steps:,} steps  {speed}  {strength}  {minutes}:{seconds:02} left"


class _RunFrames(ShownAsReport):
    """What a run has stored, as pandas DataFrames."""

    report: Path
    mlflow_run_id: str | None

    def games_frame(self) -> "DataFrame":
        """Return the rated games, with a row for each seat."""
        from sparring.league import frames

        return frames.games(self.report.parent)

    def standings_frame(self) -> "DataFrame":
        """Return a row for each rated snapshot and anchor, best first."""
        from sparring.league import frames

        return frames.standings(self.report.parent)

    def curves_frame(self) -> "DataFrame":
        """Return the strength of each rated snapshot, with its interval, by step."""
        from sparring.league import frames

        return frames.curves(self.report.parent)

    def metrics_frame(self) -> "DataFrame":
        """Return the metrics that were logged to MLflow, by step."""
        from sparring.league import frames

        return frames.metrics(self.report.parent, self.mlflow_run_id)


@dataclass(frozen=True)
class TrainResult(_RunFrames):
    run_id: str
    steps: int
    """Moves that the policy has learned from, since the run began."""
    games: int
    """The training games that have finished."""
    seconds: float
    """Training time since the run began, with the rating and saving between iterations.

    Compiling does not count.
    """
    steps_per_second: float
    snapshots: int
    elo: float | None
    """The final snapshot's Elo. A single player or a team has `mean_score` in its place."""
    mean_score: float | None
    measures: dict[str, float]
    """The final snapshot's exact distance from perfect play, in a solved game."""
    interrupted: bool
    """Whether a signal stopped the run before its budget was spent."""
    report: Path
    mlflow_run_id: str | None
    """The MLflow run, or None if MLflow's server has been down since the run began."""
    low: float | None = None
    """The lower end of the 95% interval of `elo` or `mean_score`."""
    high: float | None = None
    notes: list[str] = field(default_factory=list)
    """What a reader must know before trusting the results."""
    bottleneck: str | None = None
    """What limited the speed of this call, and which setting would help."""
    mean_return: float | None = None
    """The final snapshot's mean return against the anchors, unless only who wins counts."""
    return_low: float | None = None
    """The lower end of that mean's 95% interval."""
    return_high: float | None = None
    verdict: str = ""
    """What the run's games show, in the words with which its report begins."""


@dataclass(frozen=True)
class ExploitResult(_RunFrames):
    run_id: str
    player: str
    """The frozen player."""
    attacker: str
    """The spec of the snapshot that was measured."""
    lower_bound: float
    """What that gains a game. The player's exploitability is at least the true value of this."""
    low: float
    """The lower end of its 95% interval."""
    high: float
    exploitability: float | None
    """The exact figure, where that is known."""
    games: int
    """The fresh games, of which the attacker came out ahead in `wins`."""
    wins: int
    distinct_wins: int
    curve: list[dict[str, float]]
    """The `step`, `gain`, `low` and `high` of some of the run's snapshots."""
    steps: int
    seconds: float
    verdict: str
    notes: list[str]
    interrupted: bool
    report: Path
    mlflow_run_id: str | None

    @classmethod
    def of(cls, run: TrainResult, found: Exploitation) -> Self:
        keys = "step", "gain", "low", "high"
        return cls(
            *(run.run_id, found.player, f"{run.run_id}@{found.attacker_step}", *found.gain),
            *(found.exploitability, found.games, found.wins, found.distinct_wins),
            [dict(zip(keys, (step, *gain), strict=True)) for step, gain in found.curve],
            *(run.steps, run.seconds, run.verdict, run.notes),
            *(run.interrupted, run.report, run.mlflow_run_id),
        )


@dataclass(frozen=True)
class SeedsResult(ShownAsReport):
    run_id: str
    """What the runs' ids begin with."""
    runs: list[TrainResult]
    steps: int
    """The steps of all runs together. `steps_per_second` and `snapshots` cover all too."""
    steps_per_second: float
    snapshots: int
    mlflow_run_id: str | None
    """The MLflow run of the first seed."""
    interrupted: bool
    report: Path
    """The comparison of the runs, or after an interruption, the report of the one stopped."""
    verdict: str = ""
    """The words with which that report begins."""

    @classmethod
    def of(cls, run_id: str, runs: list[TrainResult], report: Path, verdict: str = "") -> Self:
        steps, seconds = sum(run.steps for run in runs), sum(run.seconds for run in runs)
        totals = steps, steps / seconds if seconds else 0.0, sum(run.snapshots for run in runs)
        ends = runs[0].mlflow_run_id, runs[-1].interrupted
        return cls(run_id, runs, *totals, *ends, report, verdict)

    def curves_frame(self) -> "DataFrame":
        """Return the curves of all runs, with a column `run_id`."""
        import pandas as pd

        curves = [run.curves_frame().assign(run_id=run.run_id) for run in self.runs]
        return pd.concat(curves, ignore_index=True)
