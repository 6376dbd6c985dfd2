"""A checkpoint: all that a run needs in order to go on, in one file that is replaced whole."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from sparring.envs.arrays import Array
from sparring.league.matchmaking import Swaps
from sparring.players.storage import Format, read_tensors, write_tensors

FORMAT = Format("checkpoint", 1)
FILE = "checkpoint.safetensors"


@dataclass
class Checkpoint:
    settings: dict[str, Any]
    """Every setting in force, by dotted key."""
    recipe: dict[str, Any]
    """What the config itself said, so that a resume can tell what was edited since."""
    steps: int = 0
    iterations: int = 0
    seconds: float = 0.0
    swaps: Swaps = field(default_factory=Swaps)
    mlflow_run_id: str | None = None
    tensors: dict[str, Array] = field(default_factory=dict)

    def write(self, run: Path) -> None:
        fields = {**vars(self), "swaps": asdict(self.swaps)}
        tensors = fields.pop("tensors")
        write_tensors(run / FILE, FORMAT, fields, tensors)

    @classmethod
    def read(cls, run: Path) -> Self:
        fields, tensors = read_tensors(run / FILE, FORMAT)
        return cls(**{**fields, "swaps": Swaps(**fields["swaps"])}, tensors=tensors)
