"""What a game tells the rest of Sparring about itself."""

from abc import abstractmethod
from typing import Any, ClassVar

from gymnasium.spaces import Box

from sparring.envs.arrays import Ints
from sparring.envs.options import Options
from sparring.envs.rules import Rules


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
    opening_steps: ClassVar[int] = 0
    """Random steps that start a rated game, so that deterministic players do not repeat one."""

    @property
    @abstractmethod
    def rules(self) -> Rules: ...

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
        """The shape and type of the array that `rules.observe` fills."""

    @abstractmethod
    def start(self, seeds: Ints) -> Ints:
        """The state before the deal, (state size,), or one for each seed, (n, state size)."""

    @abstractmethod
    def action_name(self, state: Ints, action: int) -> str:
        """The action as people write it."""

    @abstractmethod
    def text(self, state: Ints) -> str:
        """The position, for a terminal."""

    @property
    def options(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    @property
    def spec(self) -> str:
        """The game as a user names it, with the options that differ from their defaults."""
        changed = self.model_dump(mode="json", exclude_defaults=True)
        options = ",".join(f"{key}={value}" for key, value in changed.items())
        return f"{self.name}:{options}" if options else self.name

    def plays_like(self, other: "Game") -> bool:
        """Whether a player made for `other` knows this variant's rules and encoding."""
        return self == other
