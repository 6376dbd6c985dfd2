"""A snapshot: a policy frozen at one step of training, as plain data."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from sparring.core.arrays import Array
from sparring.core.storage import Format, read_fields, read_tensors, write_tensors
from sparring.envs.game import Game
from sparring.envs.registry import stored_game
from sparring.players.snapshots.architecture import Architecture

FORMAT = Format("snapshot", 3)
MAX_DEPTH, MAX_NODES = 5, 10**12
SUFFIX = ".safetensors"


class Kind(StrEnum):
    """What a snapshot's weights compute, which decides the player that it becomes."""

    POLICY = "policy"
    """The logits of a policy, and a state value."""
    Q_VALUES = "q_values"
    """Action values, or with a dueling head, advantages and a state value."""
    AFTERSTATE = "afterstate"
    """The values of afterstates, for expectimax."""
    NNUE = "nnue"
    """A chess evaluation, for alpha-beta search."""


@dataclass(frozen=True)
class Snapshot:
    game: Game
    architecture: Architecture
    step: int
    seed: int
    sample: bool
    """Whether it draws its moves from the policy, rather than playing the likeliest."""
    weights: Mapping[str, Array]
    _: KW_ONLY
    kind: Kind = Kind.POLICY
    discount: float | None = 1.0
    """The discount from one step to the next, or None if the network has no state value."""
    command: str | None = None
    """For a champion, the command that trained it."""
    depth: int | None = None
    """For afterstates, the default depth of the search."""
    nodes: int | None = None
    """For an NNUE, the default number of nodes that are searched."""

    def suits(self, game: Game) -> bool:
        """Return whether it can play that variant."""
        return (game.scores_like if self.kind == Kind.AFTERSTATE else game.plays_like)(self.game)

    def write(self, path: Path) -> None:
        fields = {
            "kind": self.kind,
            "game": self.game.name,
            "options": self.game.options,
            "network": self.architecture.model_dump(mode="json"),
            "step": self.step,
            "seed": self.seed,
            "sample": self.sample,
            "discount": self.discount,
            "command": self.command,
            "depth": self.depth,
            "nodes": self.nodes,
        }
        write_tensors(path, FORMAT, fields, self.weights)

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls._of(path, *read_tensors(path, FORMAT))

    @classmethod
    def peek(cls, path: Path) -> Self:
        """Read all but the weights, which can take a while."""
        return cls._of(path, read_fields(path, FORMAT), {})

    @classmethod
    def _of(cls, path: Path, fields: dict[str, Any], weights: Mapping[str, Array]) -> Self:
        try:
            game = stored_game(fields["game"], fields["options"])
            architecture = Architecture.read(fields["network"], "network setting")
            step, seed, sample = (fields[key] for key in ("step", "seed", "sample"))
            discount = fields.get("discount", 1.0)
            depth, nodes = _count(fields, "depth", MAX_DEPTH), _count(fields, "nodes", MAX_NODES)
            return cls(
                *(game, architecture, step, seed, sample, weights),
                discount=None if discount is None else float(discount),
                command=fields.get("command"),
                depth=depth,
                kind=Kind(fields["kind"]) if "kind" in fields else _kind_in_version_1(fields),
                nodes=nodes,
            )
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise FORMAT.read_error(path, str(error).rstrip(".")) from None


def _kind_in_version_1(fields: dict[str, Any]) -> Kind:
    if fields.get("depth"):
        return Kind.AFTERSTATE
    if fields["network"].get("kind") == "nnue":
        return Kind.NNUE
    return Kind.POLICY if fields.get("has_policy", True) else Kind.Q_VALUES


def _count(fields: dict[str, Any], key: str, most: int) -> int | None:
    if (count := fields.get(key)) is not None and not (
        isinstance(count, int) and 0 < count <= most
    ):
        raise ValueError(f"its {key} is not from 1 to {most:,}")
    return count
