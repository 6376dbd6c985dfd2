"""A snapshot: a policy frozen at one step of training, as plain data."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Self

from sparring.envs.arrays import Array
from sparring.envs.game import Game
from sparring.envs.registry import stored_game
from sparring.players.architecture import Architecture
from sparring.players.storage import Format, read_fields, read_tensors, write_tensors

FORMAT = Format("snapshot", 1)
MAX_DEPTH, MAX_NODES = 5, 10**12
SUFFIX = ".safetensors"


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
    discount: float | None = 1.0
    """From one step to the next, in its values and so in a search. None if it has no values."""
    command: str | None = None
    """For a champion, what trained it."""
    depth: int | None = None
    """If it values afterstates and has no policy, the moves that it looks ahead by default."""
    has_policy: bool = True
    """Whether its logits are those of chances. DQN's are the values of actions."""
    nodes: int | None = None
    """If it is an evaluation for alpha-beta, the nodes that it searches by default."""

    @property
    def values_afterstates(self) -> bool:
        return self.depth is not None

    def suits(self, game: Game) -> bool:
        """Whether it can play that variant."""
        return (game.scores_like if self.values_afterstates else game.plays_like)(self.game)

    def write(self, path: Path) -> None:
        fields = {
            "game": self.game.name,
            "options": self.game.options,
            "network": self.architecture.model_dump(mode="json"),
            "step": self.step,
            "seed": self.seed,
            "sample": self.sample,
            "discount": self.discount,
            "command": self.command,
            "depth": self.depth,
            "has_policy": self.has_policy,
            "nodes": self.nodes,
        }
        write_tensors(path, FORMAT, fields, self.weights)

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls._of(path, *read_tensors(path, FORMAT))

    @classmethod
    def peek(cls, path: Path) -> Self:
        """All but the weights, which can take a while to read."""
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
                has_policy=bool(fields.get("has_policy", True)),
                nodes=nodes,
            )
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise FORMAT.damaged(path, str(error).rstrip(".")) from None


def _count(fields: dict[str, Any], key: str, most: int) -> int | None:
    if (count := fields.get(key)) is not None and not (
        isinstance(count, int) and 0 < count <= most
    ):
        raise ValueError(f"its {key} is not from 1 to {most:,}")
    return count
