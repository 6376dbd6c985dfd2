"""The file in a sweep's folder: what it tries, and what each trial has scored so far."""

import math
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from sparring.core.storage import Format, read_json, write_json
from sparring.infra.tracking.mirror import is_safe_name
from sparring.league.store.folders import SWEEP_FILE, is_sweep
from sparring.league.sweeps.space import Domain
from sparring.players.snapshots.runs import absolute

FORMAT = Format("sweep", 2)

SchedulerName = Literal["none", "asha", "pbt"]
Status = Literal["unfinished", "finished", "stopped", "failed"]


class Design(BaseModel):
    """All that decides which trials a sweep has, and how they are compared."""

    config: dict[str, Any]
    """The settings that all trials share, by their dotted keys."""
    space: dict[str, Domain]
    trials: int
    controls: int
    scheduler: SchedulerName
    stages: int
    opponents: list[str]
    games: int

    def share(self, stage: int) -> float:
        """Return the share of its budget that a trial has spent after so many stages."""
        return 2.0 ** (stage - self.stages) if self.scheduler == "asha" else stage / self.stages


class StageStart(BaseModel):
    overrides: dict[str, Any]
    """The swept settings with which the stage trains."""
    donor: str | None = None
    """The trial whose weights it began with, in population-based training."""


class Stage(StageStart):
    """A stretch of a trial's training, at whose end it was scored."""

    step: int
    score: float


class Trial(BaseModel):
    run_id: str
    seed: int
    overrides: dict[str, Any]
    """The swept settings with which it began. A control has none."""
    status: Status = "unfinished"
    stages: list[Stage] = []
    begun: StageStart | None = None
    """The stage that is in progress, or was when the sweep stopped."""
    error: str | None = None
    notes: list[str] = []
    mlflow_run_id: str | None = None

    @property
    def score(self) -> float | None:
        return self.stages[-1].score if self.stages else None

    @property
    def last_overrides(self) -> dict[str, Any]:
        return self.stages[-1].overrides if self.stages else self.overrides


class Finalist(BaseModel):
    """A row of the final tournament's standings."""

    run_id: str
    figure: float
    low: float
    high: float


class SweepRecord(BaseModel):
    design: Design
    game: str
    yardstick: str
    """What a score is, as the heading of a column."""
    is_exact: bool
    sign: Literal[1, -1]
    """1 if a higher score is better, and -1 if a lower one is."""
    trials: list[Trial]
    controls: list[Trial]
    """The runs of the config as it was given."""
    opponents: list[str] = []
    """The names of the shared opponents, once the controls have trained."""
    champion: str | None = None
    """The checksum of the game's champion when the sweep began. Version 1 has none."""
    is_finished: bool = False
    """Whether every trial has ended, and the final has been played."""
    final: list[Finalist] = []
    final_ranked_by: str = "elo"
    final_notes: list[str] = []
    mlflow_run_id: str | None = None

    def write(self, folder: Path) -> None:
        write_json(folder / SWEEP_FILE, FORMAT, self.model_dump(mode="json"))

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / SWEEP_FILE
        try:
            record = cls.model_validate(read_json(path, FORMAT))
        except ValidationError:
            raise FORMAT.read_error(path, "its fields are not those of a sweep") from None
        for run in record.runs:
            if not (is_safe_name(run.run_id) and run.run_id.startswith(f"{record.name}-")):
                raise FORMAT.read_error(path, f"{run.run_id!r} cannot be one of its runs")
        return record

    @property
    def name(self) -> str:
        """The sweep's id, with which those of its runs begin."""
        return self.trials[0].run_id.rpartition("-")[0]

    @property
    def runs(self) -> list[Trial]:
        return [*self.controls, *self.trials]

    @property
    def ended_trials(self) -> int:
        return sum(trial.status != "unfinished" for trial in self.trials)

    @property
    def final_name(self) -> str:
        """The name of the final tournament's folder in the home."""
        return f"{self.name}-final"

    @property
    def folders(self) -> list[str]:
        """The names of the folders in the home that belong to the sweep, besides its own."""
        return [*(run.run_id for run in self.runs), self.final_name]

    @property
    def step(self) -> int:
        """The number of stages that have been scored."""
        return sum(len(run.stages) for run in self.runs)

    def __getitem__(self, run_id: str) -> Trial:
        return next(run for run in self.runs if run.run_id == run_id)

    def merit(self, trial: Trial) -> tuple[float, float]:
        """Return a key that is higher for the better trial: by how far it got, then by score."""
        if trial.status == "failed" or trial.score is None:
            return 0, -math.inf
        return len(trial.stages), self.sign * trial.score

    def ranked(self) -> list[Trial]:
        """Return the trials, best first. The final decides, unless the yardstick is exact."""
        places = {} if self.is_exact else {row.run_id: n for n, row in enumerate(self.final)}
        by_merit = sorted(self.trials, key=self.merit, reverse=True)
        return sorted(by_merit, key=lambda trial: places.get(trial.run_id, math.inf))

    @property
    def winner(self) -> Trial | None:
        best = self.ranked()[0]
        return best if self.is_finished and best.status == "finished" else None

    def lineage(self, trial: Trial) -> list[tuple[str, Stage]]:
        """Return the stages that made the trial's last weights, each with its run's id."""
        stages = []
        for number in reversed(range(len(trial.stages))):
            stages.append((trial.run_id, stage := trial.stages[number]))
            trial = self[stage.donor] if stage.donor else trial
        return stages[::-1]


def find_sweep(name: str, home: Path) -> Path | None:
    """Return the folder of the sweep with that name in the home, or that path, if there is one."""
    return next(filter(is_sweep, (absolute(home / name), absolute(name))), None)


def members_of(folder: Path) -> list[str]:
    """Return the names of the folders beside this one that belong with it: a sweep's runs."""
    return SweepRecord.read(folder).folders if is_sweep(folder) else []
