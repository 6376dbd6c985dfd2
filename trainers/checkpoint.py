"""A checkpoint: all that a run needs in order to go on, in one file that is replaced whole."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from sparring.envs.arrays import Array
from sparring.league.matchmaking import Swaps
from sparring.players.storage import Format, read_tensors, write_tensors
from sparring.trainers.phases import Clock, Spent

FORMAT, FILE = Format("checkpoint", 1), "checkpoint.safetensors"
REPLAY_FORMAT, REPLAY_FILE = Format("replay", 1), "replay.safetensors"


@dataclass
class Checkpoint:
    run_id: str
    settings: dict[str, Any]
    """Every setting in force, by dotted key."""
    recipe: dict[str, Any]
    """What the config itself said, so that a resume can tell what was edited since."""
    players: dict[str, str]
    """What each spec in the settings meant at first, since `ID` and `ID@best` move on."""
    clock: Clock = field(default_factory=Clock)
    iterations: int = 0
    swaps: Swaps = field(default_factory=Swaps)
    mlflow_run_id: str | None = None
    tensors: dict[str, Array] = field(default_factory=dict)

    @property
    def steps(self) -> int:
        return self.clock.spent.steps

    @property
    def seconds(self) -> float:
        return self.clock.spent.seconds

    def write(self, run: Path) -> None:
        fields = {**vars(self), "clock": asdict(self.clock), "swaps": asdict(self.swaps)}
        tensors = fields.pop("tensors")
        write_tensors(run / FILE, FORMAT, fields, tensors)

    @classmethod
    def read(cls, run: Path) -> Self:
        fields, tensors = read_tensors(run / FILE, FORMAT)
        clock = fields["clock"]
        fields["clock"] = Clock(
            Spent(*clock["spent"]), clock["phase"], Spent(*clock["phase_began"])
        )
        return cls(**{**fields, "swaps": Swaps(**fields["swaps"])}, tensors=tensors)


def write_replay(run: Path, columns: Mapping[str, Array]) -> None:
    if columns:
        write_tensors(run / REPLAY_FILE, REPLAY_FORMAT, {}, columns)


def read_replay(run: Path) -> dict[str, Array]:
    """Empty if there is none. A run can go on without it, and fills it again."""
    path = run / REPLAY_FILE
    return read_tensors(path, REPLAY_FORMAT)[1] if path.exists() else {}
