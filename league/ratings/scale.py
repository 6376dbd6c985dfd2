"""Ratings on the Elo scale, placed by the anchors, with intervals for any difference.

Ratings are fitted to all the games. Where deterministic players repeated some, the uncertainty
comes from a second fit that counts each once. An interval is then the narrowest one around the
rating that holds the interval of that second fit.
"""

import functools
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, ndtr

from sparring.core.arrays import Bools, Floats, Ints
from sparring.core.errors import InputError
from sparring.league.ratings import connections
from sparring.league.ratings.config import PRIOR, RatingConfig
from sparring.league.ratings.elo import BradleyTerryFit, fit_bradley_terry
from sparring.league.ratings.linalg import multiply
from sparring.league.ratings.outcomes import Outcomes
from sparring.league.ratings.plackett_luce import fit_plackett_luce, pair_counts
from sparring.league.ratings.tally import Tally

ELO = 400 / math.log(10)  # points for each unit of strength
Z95 = 1.959964
MAX_QUICK_PLAYERS = 3_000  # a fit of more can take ten seconds

log = logging.getLogger(__name__)


class Strength(NamedTuple):
    """An Elo rating, a mean return or a mean score, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """A number of Elo points, with its 95% interval."""

    elo: float
    low: float
    """The lower end of the 95% interval, of which `high` is the upper."""
    high: float

    @classmethod
    def around(cls, elo: float, variance: float) -> Self:
        """Return `elo` with the 95% interval of a normal distribution of that variance."""
        margin = Z95 * math.sqrt(max(variance, 0.0))
        return cls(float(elo), float(elo - margin), float(elo + margin))


class _Normal(NamedTuple):
    """A fit in Elo points: the ratings followed by seat 0's advantage, and their covariance.

    That is `left @ right.T`. A large field needs few of its entries, so it is not multiplied out.
    """

    mean: Floats
    left: Floats
    right: Floats

    def of_sum(self, indices: Sequence[int], weights: Sequence[float]) -> tuple[float, float]:
        """Return the mean and the standard error of a weighted sum of the values at `indices`."""
        mean, left, right = (np.dot(weights, part[list(indices)]) for part in self)
        return float(mean), math.sqrt(max(left @ right, 0.0))


@dataclass(frozen=True)
class EloFit:
    """The Elo ratings of the players that have games, renumbered in their old order."""

    names: list[str]
    tally: Tally
    anchors: dict[str, float]
    prior: float
    """The prior that was used: the default replaces 0 where 0 has no finite answer."""
    elos: Floats
    first_mover: Estimate | None
    groups: Ints
    """Labels of the sets of players that never met each other: (players,)."""
    tiers: Ints
    """Labels of the sets between which only one side ever took a point: (players,)."""
    _distinct: _Normal
    """The fit that counts repeated games once."""
    places: Outcomes | None = None
    """The games, if they have more than two players. `tally` then has each pair's places."""

    @classmethod
    def of(cls, names: Sequence[str], tally: Tally, config: RatingConfig) -> Self:
        """Fit ratings to a tally whose player `n` is called `names[n]`."""
        config.check(names)
        names, numbers = _present(names, np.append(tally.a, tally.b))
        tally = tally.renumbered(numbers)
        fits = (
            functools.partial(
                fit_bradley_terry, results, len(names), first_mover=config.first_mover
            )
            for results in ([tally] if tally.distinct is None else [tally, tally.without_repeats()])
        )
        return cls._scaled(names, tally, tally, config, list(fits))

    @classmethod
    def of_places(
        cls,
        names: Sequence[str],
        games: Outcomes,
        config: RatingConfig,
        repeats: Bools | None = None,
    ) -> Self:
        """Fit ratings to the places in games of several players. `repeats` marks repeated games."""
        config.check(names)
        if config.first_mover:
            raise InputError("--first-mover is for games of two players: leave it out.")
        parts = [games, games[~repeats]] if repeats is not None and repeats.any() else [games]
        names, numbers = _present(names, games.between_players().players)
        parts = [part.between_players().renumbered(numbers) for part in parts]
        tally, informative = pair_counts(parts[0], len(names))
        fits = [functools.partial(fit_plackett_luce, part, tally, len(names)) for part in parts]
        return replace(cls._scaled(names, tally, informative, config, fits), places=parts[0])

    @classmethod
    def _scaled(
        cls,
        names: list[str],
        tally: Tally,
        informative: Tally,
        config: RatingConfig,
        fits: Sequence[Callable[[Mapping[int, float], float], BradleyTerryFit]],
    ) -> Self:
        """Make the fit of all games, and any of the distinct ones, and put them on the scale."""
        count = len(names)
        if count > MAX_QUICK_PLAYERS:
            log.warning("Fitting the ratings of %s players...", f"{count:,}")
        given = config.anchors or {"random": 0.0}
        anchors = {name: float(elo) for name, elo in given.items() if name in names}
        anchored = np.array([names.index(name) for name in anchors], np.int64)
        groups = connections.groups(tally, count, anchored)
        tiers = connections.tiers(informative, count, anchored)
        prior = config.prior or (PRIOR if tiers.max() > groups.max() else 0.0)

        # A group without an anchor is fitted around any one member, and then centred.
        unanchored = [np.flatnonzero(groups == g) for g in np.setdiff1d(groups, groups[anchored])]
        fixed = {int(members[0]): 0.0 for members in unanchored}
        fixed |= {names.index(name): elo / ELO for name, elo in anchors.items()}

        def scaled(fit: BradleyTerryFit) -> _Normal:
            values, left, variance = fit
            values *= ELO
            left *= ELO
            for members in unanchored:
                values[members] -= values[members].mean()
                left[members] -= left[members].mean(axis=0)
            values[anchored] = list(anchors.values())  # to the last digit
            return _Normal(values, left, multiply(left, variance))

        whole, *others = (scaled(fit(fixed, prior)) for fit in fits)
        distinct = others[0] if others else whole
        advantage = _around(whole.mean[-1], *distinct.of_sum([count], [1]))
        first_mover, elos = advantage if config.first_mover else None, whole.mean[:-1]
        return cls(names, tally, anchors, prior, elos, first_mover, groups, tiers, distinct)

    def weighted_sum(self, players: Sequence[int], weights: Sequence[float]) -> Estimate:
        """Return the sum of these players' ratings, each times its weight, with its interval."""
        elo = np.dot(weights, self.elos[list(players)])
        return _around(elo, *self._distinct.of_sum(players, weights))

    def estimate(self, player: int) -> Estimate:
        """Return one player's rating with its interval."""
        return self.weighted_sum([player], [1])

    def strengths(self) -> dict[str, Strength]:
        """Return every player's rating with its interval, by name."""
        return {name: Strength(*astuple(self.estimate(n))) for n, name in enumerate(self.names)}

    def gap(self, player: int, other: int) -> Estimate:
        """Return how far one is above another, which is often surer than the rating of either."""
        return self.weighted_sum([player, other], [1, -1])

    def superiority(self, player: int, other: int) -> float | None:
        """Return the likelihood of superiority (LOS) of one over another, if the games can tell."""
        gap, error = self._distinct.of_sum([player, other], [1, -1])
        if self.groups[player] != self.groups[other] or not error:
            return None
        return float(ndtr(gap / error))


def _present(names: Sequence[str], players: Ints) -> tuple[list[str], Ints]:
    """Return the names of these players, and each player's number among them."""
    present = np.unique(players)
    return [names[player] for player in present], present.searchsorted(np.arange(len(names)))


def _around(elo: float, mean: float, error: float) -> Estimate:
    """Return `elo` with the narrowest interval around it that holds the 95% interval of `mean`."""
    return Estimate.around(elo, (error + abs(elo - mean) / Z95) ** 2)


def expected_score(gap: Floats | float) -> Floats:
    """Return the expected score of a player that is `gap` Elo above its opponent."""
    scores: Floats = expit(gap / ELO)
    return scores
