"""Comparing two players, by their ratings and by their games against each other."""

import math
from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Bools, Floats
from sparring.league.ratings.returns import MeanReturns
from sparring.league.ratings.scale import Z95, EloFit
from sparring.league.ratings.scores import interval, readable_score

IN_RETURN = "in mean return"  # the unit of a gap


class WdlRecord(NamedTuple):
    """The losses, draws and wins of one side."""

    losses: int = 0
    draws: int = 0
    wins: int = 0

    @classmethod
    def on_seeds(cls, scores: Floats, others: Floats) -> "WdlRecord":
        """Count each seed that two single players both played as a game won by the higher score."""
        signs = np.sign(scores - others)
        return cls(*(int(np.sum(signs == result)) for result in (-1, 0, 1)))

    @property
    def score(self) -> float:
        return (self.wins + self.draws / 2) / sum(self)

    @property
    def sign(self) -> int:
        """The sign of the wins less the losses."""
        return (self.wins > self.losses) - (self.wins < self.losses)

    def __neg__(self) -> "WdlRecord":
        return WdlRecord(*reversed(self))

    def __str__(self) -> str:
        return f"won {self.wins:,}, drew {self.draws:,}, lost {self.losses:,}"


class Gap(NamedTuple):
    """One player's lead over another, with its 95% interval, which is infinite if there is none."""

    size: float
    low: float
    high: float
    unit: str

    @classmethod
    def mean_of(cls, values: Floats, unit: str, repeats: Bools | None = None) -> "Gap":
        """Return the mean of some values with Student's interval, which takes at least two."""
        if len(values) < 2:
            return cls(float(values.sum()), -math.inf, math.inf, unit)
        return cls(*interval(values, repeats), unit)

    @property
    def sign(self) -> int:
        """The sign of the lead, or 0 where luck could explain it."""
        return (self.low > 0) - (self.high < 0)

    def __neg__(self) -> "Gap":
        return Gap(-self.size, -self.high, -self.low, self.unit)

    def __str__(self) -> str:
        if not 0 < self.high - self.low < math.inf:
            return f"{self._text(self.size)} {self.unit} (no interval)"
        size, low, high = map(self._text, (self.size, self.low, self.high))
        return f"{size} {self.unit} (95% interval: {low} to {high})"

    def _text(self, value: float) -> str:
        return f"{round(value):,}" if self.unit == "Elo" else readable_score(value)


class ReturnRecord(NamedTuple):
    """One side's mean return in its games with another, and its lead over that other there."""

    mean: Gap
    lead: Gap

    @classmethod
    def of(cls, means: MeanReturns, player: int, other: int) -> "ReturnRecord | WdlRecord":
        """Return the record of two players by id, or an empty one if they did not meet."""
        if not (found := means.head_to_head(player, other)):
            return WdlRecord()
        return cls(*(Gap(*strength, "a game") for strength in found))

    @property
    def score(self) -> float:
        return self.lead.size

    @property
    def sign(self) -> int:
        return (self.lead.size > 0) - (self.lead.size < 0)

    def __str__(self) -> str:
        if math.isclose(2 * self.mean.size, self.lead.size, abs_tol=1e-9):  # as in a zero-sum game
            return f"lost {-self.mean}" if self.sign < 0 else f"won {self.mean}"
        lead = f"{-self.lead} less" if self.sign < 0 else f"{self.lead} more"
        mean = readable_score(self.mean.size)
        return f"had a mean return of {mean}, which is {lead} than the other's"


class HeadToHead(NamedTuple):
    """A player's results against one opponent."""

    record: WdlRecord = WdlRecord()
    significant: bool = False
    """Whether the record alone shows a difference that luck does not explain."""
    repeats: int = 0
    """The number of its games that only repeated another."""


class Matchup(NamedTuple):
    """A comparison of two players, from the side of the first."""

    one: str
    other: str
    gap: Gap
    record: WdlRecord | ReturnRecord
    significant: bool = False
    repeats: int = 0

    @property
    def disputed(self) -> bool:
        """Whether the games between the two do not bear out what their gap says."""
        is_evidence = any(self.record) if self.gap.sign else self.significant
        if isinstance(self.record, ReturnRecord):  # a lead in return has an interval to go by
            is_evidence = self.significant
        return is_evidence and self.record.sign != self.gap.sign


def head_to_head(fit: EloFit, name: str) -> dict[str, HeadToHead]:
    """Return a player's results against each opponent that it met, by the opponent's name."""
    tally, player, results = fit.tally, fit.names.index(name), {}
    distinct = tally.without_repeats()
    margins = Z95 * distinct.null_errors()
    significant = np.abs(distinct.points - distinct.games / 2) > margins
    significant &= not fit.places  # since the pairs at one table are not independent
    repeats = tally.games - distinct.games
    for match in np.flatnonzero((tally.a == player) | (tally.b == player)):
        record, other = WdlRecord(*tally.records[match].tolist()), tally.b[match]
        if other == player:
            record, other = -record, tally.a[match]
        result = HeadToHead(record, bool(significant[match]), int(repeats[match]))
        results[fit.names[other]] = result
    return results
