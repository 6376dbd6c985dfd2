"""Where runs live, and the small index through which a run's snapshots are found."""

import operator
import os
import reprlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from sparring.core.errors import InputError
from sparring.core.storage import Format, read_json, write_json
from sparring.players.snapshots.snapshot import SUFFIX

FORMAT = Format("run index", 1)
INDEX = "index.json"

PathLike = str | os.PathLike[str]


def absolute(path: PathLike) -> Path:
    """Return a user's path as an absolute one, or refuse it if the system cannot look it up."""
    try:
        found = Path(path).expanduser().absolute()
        found.exists()
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", "no such user")
        raise InputError(f"Cannot use the path {reprlib.repr(str(path))}: {cause}.") from None
    return found


def find_home(home: PathLike | None = None) -> Path:
    """Return the folder under which all output goes."""
    path = absolute(home or os.environ.get("SPARRING_HOME") or "runs")
    if path.exists() and not path.is_dir():
        raise InputError(f"The home {path} is a file. Name a folder with --home.")
    return path


def list_runs(home: Path) -> list[str]:
    return sorted(index.parent.name for index in home.glob(f"*/{INDEX}"))


def snapshot_path(run: Path, step: int) -> Path:
    return run / "snapshots" / f"{step:012d}{SUFFIX}"


@dataclass(frozen=True)
class RunIndex:
    """A run's snapshots by step. The league writes this, and players read it."""

    game: str
    steps: list[int]
    """The step of each snapshot, in order."""
    latest: int
    best: int

    def write(self, run: Path) -> None:
        write_json(run / INDEX, FORMAT, asdict(self))

    @classmethod
    def read(cls, run: Path) -> Self:
        try:
            index = cls(**read_json(run / INDEX, FORMAT))
            for step in (*index.steps, index.latest, index.best):
                operator.index(step)
            return index
        except TypeError:
            raise FORMAT.read_error(run / INDEX, "its fields are not those of an index") from None

    def select(self, run_id: str, which: str) -> list[int]:
        """Return the steps that `ID@which` means."""
        named = {"latest": [self.latest], "best": [self.best], "all": self.steps}
        if which in named:
            return named[which]
        if not (which.isdecimal() and len(which) < 20):
            raise InputError(f"Cannot read {run_id}@{which}: after @ comes best, all or a step.")
        if int(which) not in self.steps:
            nearest = min(self.steps, key=lambda step: abs(step - int(which)))
            raise InputError(
                f"{run_id} has no snapshot at step {which}. The nearest is {run_id}@{nearest}."
            )
        return [int(which)]
