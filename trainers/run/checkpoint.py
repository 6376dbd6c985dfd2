"""A run's checkpoint: all that it needs in order to go on, in one file. The one before is kept."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.core.storage import (
    CorruptFileError,
    Format,
    partial_path,
    read_fields,
    read_tensors,
    write_tensors,
)
from sparring.trainers.self_play.state import TrainingState

FORMAT, FILE = Format("checkpoint", 1), "checkpoint.safetensors"
PREVIOUS = "checkpoint-previous.safetensors"
REPLAY_FORMAT, REPLAY_FILE = Format("replay", 1), "replay.safetensors"


@dataclass(kw_only=True)
class Checkpoint(TrainingState):
    """The algorithm's training state, with the run's id, settings and MLflow run."""

    run_id: str
    settings: dict[str, Any]
    """Every setting in force, by dotted key."""
    recipe: dict[str, Any]
    """What the config's file said, so that a resume can tell what was edited since."""
    players: dict[str, str]
    """What each spec in the settings meant at first, since `ID` and `ID@best` move on."""
    mlflow_run_id: str | None = None

    def write(self, run: Path) -> None:
        newest = partial_path(run / FILE)
        write_tensors(newest, FORMAT, *self.encode())
        with contextlib.suppress(FileNotFoundError):
            (run / FILE).replace(run / PREVIOUS)
        newest.replace(run / FILE)

    @classmethod
    def read(cls, run: Path) -> Self:
        """Return the folder's newest checkpoint. Only the user may go back to the one before."""
        if not (run / FILE).exists() and (run / PREVIOUS).exists():
            return cls._read(run / PREVIOUS)
        try:
            return cls._read(run / FILE)
        except CorruptFileError as error:
            if not (run / PREVIOUS).exists():
                raise
            raise CorruptFileError(
                f"{error}\nDelete it to resume from the checkpoint before."
            ) from None

    @classmethod
    def _read(cls, path: Path) -> Self:
        fields, tensors = read_tensors(path, FORMAT)
        try:
            return cls.decode(fields, tensors)
        except (KeyError, TypeError):
            raise FORMAT.read_error(path, "its fields are not those of a checkpoint") from None


def is_run(folder: Path) -> bool:
    return (folder / FILE).exists() or (folder / PREVIOUS).exists()


def mlflow_run_of(run: Path) -> str | None:
    """Return the id of the MLflow run that the folder logs to. A fresh copy of a run has none."""
    for path in filter(Path.exists, (run / FILE, run / PREVIOUS)):
        with contextlib.suppress(InputError):
            fields = read_fields(path, FORMAT)
            return fields.get("mlflow_run_id") if fields.get("run_id") == run.name else None
    return None


def write_replay(run: Path, columns: Mapping[str, Array]) -> None:
    if columns:
        write_tensors(run / REPLAY_FILE, REPLAY_FORMAT, {}, columns)


def read_replay(run: Path) -> dict[str, Array]:
    """Return the replay buffer's columns, or none. A run can go on without, and fills it again."""
    path = run / REPLAY_FILE
    return read_tensors(path, REPLAY_FORMAT)[1] if path.exists() else {}
