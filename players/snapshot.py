"""A snapshot: a policy frozen at one step of training, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sparring.envs.arrays import Array
from sparring.envs.game import Game
from sparring.envs.registry import stored_game
from sparring.players.architecture import Architecture
from sparring.players.storage import Format, read_tensors, write_tensors

FORMAT = Format("snapshot", 1)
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
    discount: float | None = 1.0
    """From one step to the next, in its values and so in a search. None if it has no values."""
    command: str | None = None
    """For a champion, what trained it."""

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
        }
        write_tensors(path, FORMAT, fields, self.weights)

    @classmethod
    def read(cls, path: Path) -> Self:
        fields, weights = read_tensors(path, FORMAT)
        try:
            game = stored_game(fields["game"], fields["options"])
            architecture = Architecture.read(fields["network"], "network setting")
            step, seed, sample = (fields[key] for key in ("step", "seed", "sample"))
            discount = fields.get("discount", 1.0)
            more = None if discount is None else float(discount), fields.get("command")
            return cls(game, architecture, step, seed, sample, weights, *more)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise FORMAT.damaged(path, str(error).rstrip(".")) from None
