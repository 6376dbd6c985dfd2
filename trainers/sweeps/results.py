"""What a sweep tells its caller, along the way and at the end."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sparring.core.notebook import ShownAsReport
from sparring.league.ratings.scores import readable_score
from sparring.league.report.sweep_page import Page
from sparring.league.sweeps.importance import importances
from sparring.league.sweeps.record import SweepRecord, Trial

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class SweepProgress:
    trials: int
    ended: int
    """The trials that have finished, were stopped early or have failed."""
    done: float
    """The share of the sweep's training that is done or spared, from 0 to 1."""
    leader: str | None
    """The best trial so far, which has the `score`."""
    score: float | None

    def __str__(self) -> str:
        best = "" if self.score is None else f"  best {self.leader} {readable_score(self.score)}"
        return f"{self.ended:,} of {self.trials:,} trials{best}  {self.done:.0%} done"


@dataclass(frozen=True)
class SweepResult(ShownAsReport):
    run_id: str
    """What the ids of its runs begin with."""
    trials: list[dict[str, Any]]
    """Best first: the `run_id`, `overrides`, `status`, `score`, `steps` and `error` of each."""
    controls: list[dict[str, Any]]
    """The runs of the unchanged config, likewise."""
    yardstick: str
    """What a score is."""
    importance: list[dict[str, Any]]
    """The `key`, `share`, `p_value` and `best` of each swept setting."""
    config: Path | None
    """The winner's config, if there is a winner."""
    verdict: str
    notes: list[str]
    interrupted: bool
    report: Path
    mlflow_run_id: str | None

    @classmethod
    def _of(cls, record: SweepRecord, page: Page, config: Path | None, interrupted: bool) -> Self:
        return cls(
            record.name,
            list(map(_row, record.ranked())),
            list(map(_row, record.controls)),
            record.yardstick,
            [row._asdict() for row in importances(record)],
            *(config, page.verdict, page.notes, interrupted, page.report, record.mlflow_run_id),
        )

    def standings_frame(self) -> "DataFrame":
        """Return a row for each trial, best first, with a column for each swept setting."""
        import pandas as pd

        rows = [row | row["overrides"] for row in self.trials]
        return pd.DataFrame(rows).drop(columns="overrides")

    def curves_frame(self) -> "DataFrame":
        """Return the score of each trial after each of its stages, with the settings it had."""
        import pandas as pd

        return pd.DataFrame(
            {"run_id": run.run_id, **stage.model_dump(exclude={"overrides"}), **stage.overrides}
            for run in SweepRecord.read(self.report.parent).runs
            for stage in run.stages
        )

    def games_frame(self) -> "DataFrame":
        """Return the games of the final, as a tournament's result does."""
        from sparring.league import frames

        return frames.games(self.report.parent.with_name(f"{self.run_id}-final"))


def _row(run: Trial) -> dict[str, Any]:
    return {
        "run_id": run.run_id,
        "overrides": run.last_overrides,
        "status": run.status,
        "score": run.score,
        "steps": run.stages[-1].step if run.stages else 0,
        "error": run.error,
    }
