"""The interface of a solved game: its optimal policy, its values, and a metric for players."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import stdtrit

from sparring.core.arrays import Floats, Ints
from sparring.envs.game import Game
from sparring.players.player import Player, Turns

SAME_POLICY = 1e-5  # probabilities that differ by less than this differ only by rounding


@dataclass(frozen=True)
class ExactMetric:
    """The description of a metric of how near a player is to perfect play."""

    key: str
    title: str
    meaning: str
    perfect: float

    @property
    def noun(self) -> str:
        """The title as it stands inside a sentence."""
        return self.title.lower() if self.title[1:].islower() else self.title


OPTIMAL_MOVE_RATE = ExactMetric(
    key="optimal_move_rate",
    title="Optimal-move rate",
    meaning="The probability of a move that keeps the value of the position, averaged over "
    "every class of positions in which some move is a mistake.",
    perfect=1.0,
)


class Estimate(NamedTuple):
    """A player's value on an `ExactMetric`, with an interval if it had to be sampled."""

    value: float
    interval: tuple[float, float] | None = None
    """The 95% interval of an estimate. An exact value has none."""


def cross_validated(whole: float, fitted: Floats, held_out: Floats, most: float) -> Estimate:
    """Return an estimate of what a best response earns from a policy that was sampled in folds.

    A response exploits the noise in the samples that it was fitted to, so on those it earns too
    much: `whole` on all of them, and `fitted` on each fold. On a fold that was `held_out` it earns
    too little, since it is not quite the best. The truth lies between (Mak, Morton and Wood, 1999).
    """
    errors = stdtrit(len(fitted) - 1, 0.975) / math.sqrt(len(fitted))
    below, above = np.clip([held_out.mean(), whole], 0, most)
    ends = below - errors * held_out.std(ddof=1), above + errors * fitted.std(ddof=1)
    low, value, high = np.sort([*ends, (below + above) / 2]).clip(0, most).tolist()
    return Estimate(value, (low, high))


class Solution(ABC):
    """The solution of a game. It is solved once it has been constructed and `prepare`d."""

    metric: ClassVar[ExactMetric]
    states: int
    """The number of entries in the table."""
    value: float
    """The result for seat 0 under perfect play."""
    notes: Sequence[str] = ()

    def __init__(self, game: Game) -> None:
        self.game = game

    @classmethod
    def why_unsolvable(cls, game: Game) -> str | None:
        """Return why this variant cannot be solved, to follow its name, or None if it can."""
        return None

    @classmethod
    def compile(cls) -> None:
        """Compile any Numba code, so that solving can be timed apart from compiling."""
        return

    def prepare(self) -> None:
        """Do any of the solving that `grade` and `estimate` can do without."""
        return

    def measures(self, value: float) -> dict[str, float]:
        """Return a value of `metric` by its key, with any other measures that follow from it."""
        return {self.metric.key: value}

    @abstractmethod
    def policy(self, turns: Turns) -> Floats:
        """Return each action's probability under perfect play: (n, action count)."""

    def state_values(self, turns: Turns) -> Floats | None:
        """Return what each turn's seat can expect under perfect play, (n,), if that is known."""
        return None

    @abstractmethod
    def grade(self, player: Player) -> float:
        """Return the value of `metric` for a player whose `policy` is exact."""

    @abstractmethod
    def estimate(self, player: Player) -> Estimate:
        """Estimate `metric` for a player whose `policy` may be only a sample of what it does.

        It is exact if the player gives the same policy again under other seeds.
        """


class MoveGrader(Solution):
    """The solution of a turn-based game, in which each move is right or wrong by itself."""

    @abstractmethod
    def results(self, states: Ints) -> Floats:
        """Return what the mover earns by each action and perfect play after it: (n, actions).

        An illegal action has -inf.
        """
