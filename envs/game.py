"""What a game tells the rest of Sparring about itself."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

from gymnasium.spaces import Box

from sparring.envs.arrays import Ints
from sparring.envs.drawing import Tile
from sparring.envs.errors import InputError
from sparring.envs.options import Options
from sparring.envs.rules import Rules
from sparring.envs.views import View


class Game(Options):
    """One variant of a game. A subclass's fields are the options that users may set."""

    name: ClassVar[str]
    summary: ClassVar[str]
    endings: ClassVar[tuple[str, ...]]
    """The reasons why a game can end. The first is an illegal move."""
    seats: ClassVar[int] = 2
    simultaneous: ClassVar[bool] = False
    """Whether both seats act at once."""
    chance: ClassVar[bool] = False
    """Whether a move can have more than one outcome."""
    incidental: ClassVar[tuple[str, ...]] = ()
    """The options that change neither the moves nor their encoding, such as where games start."""
    counted_facts: ClassVar[tuple[str, ...]] = ()
    """Those of `facts` that are summarised by a count of games for each value, not by a mean."""

    @property
    @abstractmethod
    def logic(self) -> Rules: ...

    @property
    @abstractmethod
    def action_count(self) -> int:
        """Actions are numbered from 0. At most 65,536."""

    @property
    def most_legal(self) -> int:
        """A bound on the number of actions that are legal at once."""
        return self.action_count

    @property
    @abstractmethod
    def observation_space(self) -> Box:
        """The shape and type of the array that `logic.observe` fills."""

    @abstractmethod
    def start(self, seeds: Ints) -> Ints:
        """The state before the deal, (state size,), or one for each seed, (n, state size)."""

    @abstractmethod
    def action_name(self, state: Ints, action: int) -> str:
        """The action as people write it."""

    @abstractmethod
    def text(self, state: Ints) -> str:
        """The position, for a terminal."""

    @abstractmethod
    def tiles(self, state: Ints) -> list[list[Tile]]:
        """The position, for a picture. Its size must stay the same throughout a game."""

    def fen_of(self, state: Ints) -> str:
        raise InputError(f"{self.name} has no FEN.")

    def facts(self, states: Ints) -> dict[str, Ints]:
        """What players of a single-player game want to know besides the score, each (n,)."""
        return {}

    def view(self) -> View:
        return View(self)

    @property
    def opening_steps(self) -> int:
        """Random steps that start a rated game, so that deterministic players do not repeat one."""
        return 0

    @property
    def options(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    @property
    def spec(self) -> str:
        """The game as a user names it, with the options that differ from their defaults."""
        options = ",".join(_pairs(self.model_dump(mode="json", exclude_defaults=True)))
        return f"{self.name}:{options}" if options else self.name

    def plays_like(self, other: "Game") -> bool:
        """Whether a player made for `other` knows this variant's rules and encoding."""
        incidental = set(self.incidental)
        mine, theirs = (game.model_dump(exclude=incidental) for game in (self, other))
        return self.name == other.name and mine == theirs


def _pairs(options: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in options.items():
        if isinstance(value, dict):
            yield from _pairs(value, f"{prefix}{key}.") if value else [f"{prefix}{key}=true"]
        else:
            yield f"{prefix}{key}={'null' if value is None else value}"
