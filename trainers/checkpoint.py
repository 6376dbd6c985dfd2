"""A checkpoint: all that a run needs in order to go on, in one file. The one before is kept."""

import contextlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from sparring.envs.arrays import Array
from sparring.league.pool.budget import RatingBudget
from sparring.league.pool.matchmaking import Swaps
from sparring.players.storage import DamageError, Format, partial_of, read_tensors, write_tensors
from sparring.trainers.phases import Clock, Spent

FORMAT, FILE = Format("checkpoint", 1), "checkpoint.safetensors"
PREVIOUS = "checkpoint-previous.safetensors"
REPLAY_FORMAT, REPLAY_FILE = Format("replay", 1), "replay.safetensors"
NETWORK, ADAM, AVERAGE = "network.", "adam.", "slow."  # prefixes of a policy's tensors


@dataclass
class ExploiterState:
    credit: float = 0.0
    """The iterations that it is owed."""
    life: int = 0
    """How often it has joined the pool."""
    steps: int = 0
    """Its own, in this life."""
    points: float = 0.0
    """With `games`, a main exploiter's latest results."""
    games: float = 0.0
    finished_at: int | None = None
    """The run's step when this life ended, until it has joined the pool."""
    swaps: Swaps = field(default_factory=Swaps)
    tensors: dict[str, Array] = field(default_factory=dict)
    """Empty if it is to start afresh."""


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
    rating: RatingBudget = field(default_factory=RatingBudget)
    exploiters: dict[str, ExploiterState] = field(default_factory=dict)
    mlflow_run_id: str | None = None
    tensors: dict[str, Array] = field(default_factory=dict)

    @property
    def steps(self) -> int:
        return self.clock.spent.steps

    @property
    def seconds(self) -> float:
        return self.clock.spent.seconds

    def write(self, run: Path) -> None:
        fields, tensors = asdict(replace(self, tensors={})), dict(self.tensors)  # spares a copy
        del fields["tensors"]
        for role, exploiter in fields["exploiters"].items():
            tensors |= {f"{role}/{name}": own for name, own in exploiter.pop("tensors").items()}
        newest = partial_of(run / FILE)
        write_tensors(newest, FORMAT, fields, tensors)
        with contextlib.suppress(FileNotFoundError):
            (run / FILE).replace(run / PREVIOUS)
        newest.replace(run / FILE)

    @classmethod
    def read(cls, run: Path) -> Self:
        """The newest there is. To go back to the one before is the user's choice."""
        if not (run / FILE).exists() and (run / PREVIOUS).exists():
            return cls._read(run / PREVIOUS)
        try:
            return cls._read(run / FILE)
        except DamageError as error:
            if not (run / PREVIOUS).exists():
                raise
            raise DamageError(f"{error}\nDelete it to resume from the checkpoint before.") from None

    @classmethod
    def _read(cls, path: Path) -> Self:
        fields, tensors = read_tensors(path, FORMAT)
        try:
            clock = fields["clock"]
            spent, began = Spent(*clock["spent"]), Spent(*clock["phase_began"])
            parts: dict[str, Any] = {
                "clock": Clock(spent, clock["phase"], began),
                "swaps": Swaps(**fields["swaps"]),
                "rating": RatingBudget(**fields["rating"]),
                "exploiters": {
                    role: ExploiterState(**own | {"swaps": Swaps(**own["swaps"])})
                    for role, own in fields["exploiters"].items()
                },
            }
            state = cls(**fields | parts)
        except (KeyError, TypeError):
            raise FORMAT.damaged(path, "its fields are not those of a checkpoint") from None
        for key, array in tensors.items():
            role, slash, name = key.partition("/")
            if slash and role in state.exploiters:
                state.exploiters[role].tensors[name] = array
            else:
                state.tensors[key] = array
        return state


def first_tensors(weights: Mapping[str, Array]) -> dict[str, Array]:
    """The tensors with which to start from a snapshot's network."""
    return {prefix + name: own for name, own in weights.items() for prefix in (NETWORK, AVERAGE)}


def weights_in(tensors: Mapping[str, Array]) -> dict[str, Array]:
    """The network's own part of a policy's tensors."""
    return under(NETWORK, tensors)


def under(prefix: str, tensors: Mapping[str, Array]) -> dict[str, Array]:
    return {k.removeprefix(prefix): own for k, own in tensors.items() if k.startswith(prefix)}


def is_run(folder: Path) -> bool:
    return (folder / FILE).exists() or (folder / PREVIOUS).exists()


def write_replay(run: Path, columns: Mapping[str, Array]) -> None:
    if columns:
        write_tensors(run / REPLAY_FILE, REPLAY_FORMAT, {}, columns)


def read_replay(run: Path) -> dict[str, Array]:
    """Empty if there is none. A run can go on without it, and fills it again."""
    path = run / REPLAY_FILE
    return read_tensors(path, REPLAY_FORMAT)[1] if path.exists() else {}
