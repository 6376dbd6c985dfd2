"""A game whose rules are compiled. A subclass's fields are the options that users may set."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from sparring.envs.arrays import Ints
from sparring.envs.compiled_batch import CompiledBatch, dealt
from sparring.envs.drawing import Tile
from sparring.envs.errors import InputError
from sparring.envs.game import Game
from sparring.envs.options import nested
from sparring.envs.rules import Rules
from sparring.envs.state import HEADER
from sparring.envs.views import View


class CompiledGame(Game):
    name: ClassVar[str] = "unnamed"
    """Ours have one. A user's goes by its file."""
    summary: ClassVar[str]
    seats: ClassVar[int] = 2
    simultaneous: ClassVar[bool] = False
    chance: ClassVar[bool] = False
    """Whether a move can have more than one outcome."""
    incidental: ClassVar[tuple[str, ...]] = ()
    """The options that change neither the moves nor their encoding, such as where games start."""

    @property
    @abstractmethod
    def logic(self) -> Rules: ...

    @abstractmethod
    def start(self, seeds: Ints) -> Ints:
        """The state before the deal, (state size,), or one for each seed, (n, state size)."""

    def action_name(self, state: Ints, action: int) -> str:
        """The action as people write it."""
        return str(action)

    def text(self, state: Ints) -> str:
        """The position, for a terminal."""
        return " ".join(map(str, state[HEADER:].tolist()))

    def tiles(self, state: Ints) -> list[list[Tile]]:
        """The position, for a picture. Its size must stay the same throughout a game."""
        return [[Tile(label=str(field)) for field in state[HEADER:].tolist()]]

    def fen_of(self, state: Ints) -> str:
        raise InputError(f"{self.name} has no FEN.")

    def view(self) -> View:
        return View(self)

    @property
    def spec(self) -> str:
        options = ",".join(_pairs(self.model_dump(mode="json", exclude_defaults=True)))
        return f"{self.name}:{options}" if options else self.name

    def batch(self, seeds: Ints) -> CompiledBatch:
        return CompiledBatch(self, dealt(self, seeds))

    def varied(self, options: Mapping[str, Any]) -> Self:
        """Keys may be dotted."""
        if options and not type(self).model_fields:
            raise InputError(f"{self.name} has no options: leave out {next(iter(options))!r}.")
        own = self.model_dump(mode="json", exclude_defaults=True)
        return self.read(nested({**own, **options}), f"{self.name} option")

    def opening_name(self, action: int) -> str:
        return self.action_name(dealt(self, np.zeros(1, np.int64))[0], action)

    def plays_like(self, other: Game) -> bool:
        incidental = set(self.incidental)
        mine, theirs = (game.model_dump(exclude=incidental) for game in (self, other))
        return self.name == other.name and mine == theirs


def _pairs(options: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in options.items():
        if isinstance(value, dict):
            yield from _pairs(value, f"{prefix}{key}.") if value else [f"{prefix}{key}=true"]
        else:
            yield f"{prefix}{key}={'null' if value is None else value}"
