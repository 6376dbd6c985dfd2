"""Mean returns, with intervals that take a round as the unit.

A round's games share a deal, so most of its luck cancels in their sum. The variance comes from how
far the rounds of each match lie from that match's own mean, and the interval is Student's, with
Satterthwaite's degrees of freedom.
"""

import math
from collections.abc import Collection, Mapping

import numpy as np
import scipy
from scipy.special import ndtr, stdtrit

from sparring.core.arrays import Array, Bools, Floats, Ints
from sparring.league.ratings.outcomes import Outcomes
from sparring.league.ratings.scale import Strength

NOISE = 1e-12  # relative to the returns: a smaller error is only rounding


class MeanReturns:
    """Each player's mean return for a seat, and differences between them.

    A cell is one player in one match. Every estimate is a weighted sum of the cells' means.
    """

    def __init__(
        self,
        outcomes: Outcomes,
        players: int,
        counted: Collection[tuple[int, int]] | None = None,
        stratified: bool = True,
        repeats: Bools | None = None,
    ) -> None:
        """Take the mean over all of a player's seats, or over its `counted` matches, weighed alike.

        Those are given as (player, match). Unless `stratified`, who met whom was a matter of luck.
        `repeats` marks the games that only repeated another, and so must not narrow an interval.
        """
        units, matches = outcomes.units[outcomes.games], outcomes.matches[outcomes.games]
        keys, first, parts = np.unique(
            outcomes.players << 32 | units, return_index=True, return_inverse=True
        )
        cell_keys, cells = np.unique(keys >> 32 << 32 | matches[first], return_inverse=True)
        self._players, self._matches = cell_keys >> 32, cell_keys & 0xFFFFFFFF
        self._count, self._scale = players, float(np.abs(outcomes.returns).max(initial=0))
        sums, seats = np.bincount(parts, outcomes.returns), np.bincount(parts)
        self._seats, rounds = np.bincount(cells, seats), np.bincount(cells)
        self._means = np.bincount(cells, sums) / self._seats
        self._weights: Array = self._seats
        if counted is not None:
            self._weights = 1.0 * np.isin(cell_keys, [p << 32 | match for p, match in counted])

        # A match of one round has no variance of its own, so it counts from the player's mean.
        own = (rounds > 1) & stratified
        totals = (
            np.bincount(self._players, w) for w in (self._seats * self._means, self._seats, rounds)
        )
        total, all_seats, all_rounds = (each[self._players] for each in totals)
        centres, sizes = (
            np.where(own, self._means, total / all_seats),
            np.where(own, rounds, all_rounds),
        )
        scales = np.sqrt(sizes / (sizes - 1).clip(1)) / self._seats
        if repeats is not None:
            distinct = np.bincount(cells[parts], ~repeats[outcomes.games])
            scales *= np.sqrt(self._seats / distinct.clip(1))
        self._errors = (sums - seats * centres[cells]) * scales[cells]
        self._units, self._strata = keys & 0xFFFFFFFF, np.where(own, self._matches, -1)[cells]
        self._cells, self._starts = cells, (keys >> 32).searchsorted(np.arange(players + 1))

    def __contains__(self, player: int) -> bool:
        return bool(self._weights[self._cells_of(player)].any())

    def mean(self, player: int) -> Strength:
        """Return the player's mean return. Its interval has no width if nothing varied."""
        return _finite(self.weighted_sum({player: 1.0}))

    def weighted_sum(self, signs: Mapping[int, float]) -> Strength:
        """Return a sum of players' means. Its interval is infinite if there is only one round."""
        return _interval(*self._estimate(signs, self._weights))

    def superiority(self, player: int, other: int) -> float | None:
        """Return the likelihood that the player's true mean is the higher, if that can be told."""
        gap, error, freedom = self._estimate({player: 1.0, other: -1.0}, self._weights)
        return float(ndtr(gap / error)) if error and freedom else None

    def head_to_head(self, player: int, other: int) -> tuple[Strength, Strength] | None:
        """Return the player's mean in the games with the other, and its lead there, if they met."""
        ours, theirs = (self._matches[self._cells_of(each)] for each in (player, other))
        if not len(shared := np.intersect1d(ours, theirs)):
            return None
        weights = self._seats * np.isin(self._matches, shared)
        mean, lead = (self._estimate(s, weights) for s in ({player: 1}, {player: 1, other: -1}))
        return _interval(*mean), _interval(*lead)

    def matrix(self) -> Floats:
        """Return each row's mean return in its games with each column, or NaN if it had none."""
        where, shape = (self._matches, self._players), (self._matches.max() + 1, self._count)
        sums, seats, present = (
            scipy.sparse.csr_array((values, where), shape)
            for values in (self._means * self._seats, self._seats, np.ones(len(self._seats)))
        )
        with np.errstate(invalid="ignore"):
            matrix: Floats = (sums.T @ present).toarray() / (seats.T @ present).toarray()
        np.fill_diagonal(matrix, np.nan)
        return matrix

    def _cells_of(self, player: int) -> slice:
        return slice(*self._players.searchsorted([player, player + 1]))

    def _estimate(self, signs: Mapping[int, float], weights: Array) -> tuple[float, float, float]:
        """Return a sum of players' means over weighted cells, its standard error and freedom."""
        value, rows, errors = 0.0, [], []
        for player, sign in signs.items():
            cells = self._cells_of(player)
            factor = sign / weights[cells].sum()
            value += factor * weights[cells] @ self._means[cells]
            own = np.arange(self._starts[player], self._starts[player + 1])
            rows.append(own := own[weights[self._cells[own]] > 0])
            errors.append(factor * weights[self._cells[own]] * self._errors[own])
        parts = np.concatenate(rows)
        _, first, units = np.unique(self._units[parts], return_index=True, return_inverse=True)
        squares = np.bincount(units, np.concatenate(errors)) ** 2
        strata: Ints = np.unique(self._strata[parts[first]], return_inverse=True)[1]
        variances, sizes = np.bincount(strata, squares), np.bincount(strata)
        if min(map(len, rows)) < 2:
            return float(value), 0.0, 0.0
        if (error := math.sqrt(variances.sum())) <= NOISE * self._scale:
            return round(float(value), 12) + 0.0, 0.0, math.inf
        return float(value), error, error**4 / float(variances**2 @ (1 / (sizes - 1).clip(1)))


def _interval(value: float, error: float, freedom: float) -> Strength:
    margin = float(stdtrit(freedom, 0.975)) * error if freedom else math.inf
    return Strength(value, value - margin, value + margin)


def _finite(strength: Strength) -> Strength:
    return strength if math.isfinite(strength.low) else Strength(*[strength.value] * 3)
