"""What a solved game provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from sparring.envs.arrays import Floats, Ints
from sparring.envs.game import Game
from sparring.players.player import Player, Turns


@dataclass(frozen=True)
class Measure:
    """An exact figure for how near a player is to perfect play."""

    key: str
    title: str
    meaning: str
    perfect: float


class Solution(ABC):
    """Making one solves the game."""

    measure: ClassVar[Measure]
    states: int
    """The number of entries in the table."""
    value: float
    """The result for seat 0 under perfect play."""

    def __init__(self, game: Game) -> None:
        self.game = game

    @classmethod
    def obstacle(cls, game: Game) -> str | None:
        """Why this variant cannot be solved, as the rest of a sentence about it. None if it can."""
        return None

    @classmethod
    def compile(cls) -> None:
        """Get any machine code ready, so that solving can be timed apart from that."""
        return

    @abstractmethod
    def policy(self, turns: Turns) -> Floats:
        """The chance of each action under perfect play: (n, action count)."""

    @abstractmethod
    def worth(self, turns: Turns) -> Floats:
        """The result that each seat can expect under perfect play: (n,)."""

    @abstractmethod
    def grade(self, player: Player) -> float:
        """The player's figure on `measure`."""


class MoveGrader(Solution):
    """The solution of a game of turns, in which each move is right or wrong by itself."""

    @abstractmethod
    def results(self, states: Ints) -> Ints:
        """The mover's result under perfect play after each action, legal or not: (n, actions)."""
