"""An algorithm's state for resuming, without its replay buffer and its league's files."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from sparring.core.arrays import Array
from sparring.league.pool.budget import RatingBudget
from sparring.league.pool.matchmaking import MatchmakingState
from sparring.trainers.self_play.clock import Clock, Spent

NETWORK, ADAM, TARGET = "network.", "adam.", "slow."  # the stored prefixes of a policy's tensors

Tensors = dict[str, Array]


@dataclass
class ExploiterState:
    credit: float = 0.0
    """The iterations that the exploiter is owed."""
    life: int = 0
    """Its generation: how often it has joined the pool."""
    steps: int = 0
    """The steps that it has learned from in this generation."""
    points: float = 0.0
    """A main exploiter's points in its latest `games`."""
    games: float = 0.0
    finished_at: int | None = None
    """The run's step when this generation ended, until it has joined the pool."""
    swaps: MatchmakingState = field(default_factory=MatchmakingState)
    tensors: Tensors = field(default_factory=dict)
    """Its weights and optimiser state, or none if it is to start afresh."""


@dataclass
class TrainingState:
    """The names of these fields are stored in checkpoints."""

    clock: Clock = field(default_factory=Clock)
    iterations: int = 0
    swaps: MatchmakingState = field(default_factory=MatchmakingState)
    rating: RatingBudget = field(default_factory=RatingBudget)
    exploiters: dict[str, ExploiterState] = field(default_factory=dict)
    tensors: Tensors = field(default_factory=dict)
    """The main policy's weights and optimiser state."""

    @property
    def steps(self) -> int:
        return self.clock.spent.steps

    @property
    def seconds(self) -> float:
        return self.clock.spent.seconds

    def encode(self) -> tuple[dict[str, Any], Tensors]:
        """Return the state as fields for JSON, and arrays. An exploiter's are under `ROLE/`."""
        fields, tensors = asdict(replace(self, tensors={})), dict(self.tensors)  # spares a copy
        del fields["tensors"]
        for role, exploiter in fields["exploiters"].items():
            tensors |= {f"{role}/{name}": t for name, t in exploiter.pop("tensors").items()}
        fields["clock"] |= {key: list(fields["clock"][key]) for key in ("spent", "phase_began")}
        return fields, tensors

    @classmethod
    def decode(cls, fields: Mapping[str, Any], tensors: Mapping[str, Array]) -> Self:
        """Return the state that `encode` gave these for, or raise `KeyError` or `TypeError`."""
        clock = fields["clock"]
        parts: dict[str, Any] = {
            "clock": Clock(Spent(*clock["spent"]), clock["phase"], Spent(*clock["phase_began"])),
            "swaps": MatchmakingState(**fields["swaps"]),
            "rating": RatingBudget(**fields["rating"]),
            "exploiters": {
                role: ExploiterState(
                    **exploiter | {"swaps": MatchmakingState(**exploiter["swaps"])}
                )
                for role, exploiter in fields["exploiters"].items()
            },
        }
        state = cls(**{**fields, **parts})
        for key, array in tensors.items():
            role, slash, name = key.partition("/")
            if slash and role in state.exploiters:
                state.exploiters[role].tensors[name] = array
            else:
                state.tensors[key] = array
        return state


def initial_tensors(weights: Mapping[str, Array]) -> Tensors:
    """Return the tensors with which a policy starts from a snapshot's weights."""
    return with_prefix(NETWORK, weights) | with_prefix(TARGET, weights)


def with_prefix(prefix: str, tensors: Mapping[str, Array]) -> Tensors:
    return {prefix + name: array for name, array in tensors.items()}


def under(prefix: str, tensors: Mapping[str, Array]) -> Tensors:
    """Return the tensors whose names have that prefix, without it."""
    return {k.removeprefix(prefix): array for k, array in tensors.items() if k.startswith(prefix)}
