"""Players on the Elo scale: where the anchors put them, and how sure each distance is."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, ndtr

from sparring.envs.arrays import Floats, Ints
from sparring.league.ratings import connections
from sparring.league.ratings.elo import fit
from sparring.league.ratings.method import PRIOR, Method
from sparring.league.ratings.tally import Tally

ELO = 400 / math.log(10)  # points for each unit of strength
Z95 = 1.959964


class Strength(NamedTuple):
    """Elo or a mean score, with its 95% interval."""

    figure: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    elo: float
    low: float
    """With `high`, the 95% interval."""
    high: float

    @classmethod
    def around(cls, elo: float, variance: float) -> Self:
        margin = Z95 * math.sqrt(max(variance, 0.0))
        return cls(float(elo), float(elo - margin), float(elo + margin))


@dataclass(frozen=True)
class Scale:
    """The fit of the players that have games. They are numbered afresh, in their old order."""

    names: list[str]
    tally: Tally
    anchors: dict[str, float]
    prior: float
    """The one that was used. In place of 0 it is the usual one, where 0 has no finite answer."""
    elos: Floats
    covariance: Floats
    first_mover: Estimate | None
    groups: Ints
    tiers: Ints

    @classmethod
    def of(cls, names: Sequence[str], tally: Tally, method: Method) -> Self:
        method.check(names)
        present = np.unique(np.append(tally.a, tally.b))
        tally = Tally(present.searchsorted(tally.a), present.searchsorted(tally.b), tally.rounds)
        names, count = [names[player] for player in present], len(present)
        given = method.anchors or {"random": 0.0}
        anchors = {name: float(elo) for name, elo in given.items() if name in names}
        anchored = np.array([names.index(name) for name in anchors], np.int64)
        groups = connections.groups(tally, count, anchored)
        tiers = connections.tiers(tally, count, anchored)
        prior = method.prior or (PRIOR if tiers.max() > groups.max() else 0.0)

        # A group without an anchor is fitted around any one member, and then centred.
        adrift = [np.flatnonzero(groups == g) for g in np.setdiff1d(groups, groups[anchored])]
        fixed = {int(members[0]): 0.0 for members in adrift}
        fixed |= {names.index(name): elo / ELO for name, elo in anchors.items()}
        values, covariance = fit(tally, count, fixed, prior, method.first_mover)
        values *= ELO
        covariance *= ELO**2
        for members in adrift:
            values[members] -= values[members].mean()
            covariance[members] -= covariance[members].mean(axis=0)
            covariance[:, members] -= covariance[:, members].mean(axis=1, keepdims=True)
        values[anchored] = list(anchors.values())  # to the last digit
        advantage = Estimate.around(values[-1], covariance[-1, -1]) if method.first_mover else None
        elos, covariance = values[:-1], covariance[:-1, :-1]
        return cls(names, tally, anchors, prior, elos, covariance, advantage, groups, tiers)

    def estimate(self, player: int) -> Estimate:
        return Estimate.around(self.elos[player], self.covariance[player, player])

    def strengths(self) -> dict[str, Strength]:
        return {name: Strength(*astuple(self.estimate(n))) for n, name in enumerate(self.names)}

    def gap(self, player: int, other: int) -> Estimate:
        """How far one is above another. It is often surer than the rating of either."""
        block = self.covariance[np.ix_([player, other], [player, other])]
        return Estimate.around(
            self.elos[player] - self.elos[other], block.trace() - 2 * block[0, 1]
        )

    def superiority(self, player: int, other: int) -> float | None:
        """The likelihood that one is stronger than another, if the games can tell."""
        gap = self.gap(player, other)
        if self.groups[player] != self.groups[other] or gap.high == gap.elo:
            return None
        return float(ndtr(Z95 * gap.elo / (gap.high - gap.elo)))


def expected_score(gap: Floats | float) -> Floats:
    """Of a player that is `gap` Elo above its opponent."""
    scores: Floats = expit(gap / ELO)
    return scores
