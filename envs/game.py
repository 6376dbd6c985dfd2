"""What a game tells the rest of Sparring about itself."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from gymnasium.spaces import Box

from sparring.envs.afterstates import Afterstates
from sparring.envs.arrays import Ints
from sparring.envs.batch import Batch
from sparring.envs.options import Options
from sparring.envs.symmetries import Symmetries


class Game(Options):
    """One variant of a game: a `CompiledGame`, ours or a user's, or a user's environment."""

    endings: ClassVar[tuple[str, ...]]
    """The reasons why a game can end. The first is an illegal move."""
    counted_facts: ClassVar[dict[str, str]] = {}
    """Those of `facts` that get a count of games for each value, not a mean, with their titles."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def spec(self) -> str:
        """The game as a user names it, with the options that differ from their defaults."""

    @property
    @abstractmethod
    def seats(self) -> int:
        """1 or 2."""

    @property
    @abstractmethod
    def simultaneous(self) -> bool:
        """Whether both seats act at once."""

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
        """The shape and type of the array that a seat sees."""

    @property
    def action_cells(self) -> Ints | None:
        """If every action joins two cells of the observed board, their places: (actions, 2)."""
        return None

    @property
    def symmetries(self) -> Symmetries | None:
        return None

    @property
    def afterstates(self) -> Afterstates | None:
        """For a compiled game of one seat, in which chance answers each move."""
        return None

    @property
    def seat_spaces(self) -> list[tuple[Box, int]]:
        """If each seat needs a network of its own, its observation space and number of actions.

        An observation is then the seat's number, followed by what it sees, flat and padded.
        """
        return []

    @property
    def opening_steps(self) -> int:
        """Random steps that start a rated game, so that deterministic players do not repeat one."""
        return 0

    @property
    def options(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    @abstractmethod
    def batch(self, seeds: Ints) -> Batch:
        """A new game for each seed."""

    @abstractmethod
    def varied(self, options: Mapping[str, Any]) -> "Game":
        """The variant that differs from this one in these options."""

    @abstractmethod
    def plays_like(self, other: "Game") -> bool:
        """Whether a player made for `other` knows this variant's rules and encoding."""

    def scores_like(self, other: "Game") -> bool:
        """Whether values of afterstates that were learned in `other` are of use in this variant."""
        return self.plays_like(other)

    def opening_name(self, action: int) -> str:
        """The action as people write it, at the start of a game."""
        return str(action)

    def facts(self, states: Ints) -> dict[str, Ints]:
        """What players of a single-player game want to know besides the score, each (n,)."""
        return {}
