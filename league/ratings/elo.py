"""The maximum-likelihood Bradley-Terry fit behind the Elo ratings, and its covariance.

The model is Bradley and Terry's: `a` expects the score `sigmoid(strength[a] - strength[b])` against
`b`, a draw being half a point. Seat 0 may add an advantage to its strength, the same for everyone.
Newton's method fits all games at once, whatever their order.

A prior of virtual draws keeps a perfect score finite. Spread evenly, many would fall between
players who are far apart, and shrink a wide field. So they go to each match by its leverage, the
share of the answer that rests on it, as in Firth's correction (1993).

The covariance is the sandwich `H^-1 V H^-1`. `H` is the Hessian of the log-likelihood, and `V` the
variance that the scores really showed, one round at a time. The textbook `H^-1` alone assumes that
there are no draws, and that the two games of a round, which share an opening, are independent.

No library does this fit. Bradley-Terry packages and logistic regressions each lack part of it:
ratings fixed by anchors, the prior spread by leverage, or errors clustered by round. statsmodels
has clustered errors, but needs a dense design matrix, with a row for each match and a column for
each player: gigabytes for 1,000 players. SciPy does the linear algebra.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import scipy
from scipy.special import expit

from sparring.core.arrays import Bools, Floats
from sparring.league.ratings.linalg import invert, solve
from sparring.league.ratings.tally import POINTS, Tally

MAX_STEP = 1.5  # a Newton step that changes no gap by more than this is sure to gain
ROUGH_TOLERANCE, FINAL_TOLERANCE = 1e-2, 1e-12  # gains in log-likelihood at which a fit stops
MAX_ITERATIONS = 2_000
SIGNS = np.array([1.0, -1.0])  # of the advantage, for `a` in each seat
MAX_VARIANCE = 0.25  # of one game's score, reached at even odds with no draws
MAX_LEVERAGE = 0.5


class BradleyTerryFit(NamedTuple):
    """The maximum-likelihood parameters, and the two factors of their sandwich covariance."""

    values: Floats
    """The strengths, followed by seat 0's advantage: (players + 1,)."""
    inverse: Floats
    """The inverse Hessian `H^-1`, with zeros for the values that are fixed."""
    variance: "scipy.sparse.coo_array"
    """The empirical variance `V` of the gradient."""


def fit_bradley_terry(
    tally: Tally, players: int, fixed: Mapping[int, float], prior: float, first_mover: bool
) -> BradleyTerryFit:
    """Return the maximum-likelihood strengths for these results.

    Every group needs a `fixed` player. `prior` is the virtual draws for each player, on average.
    Without `first_mover`, the advantage is held at 0.
    """
    # Starting from the anchors' level saves walking there in short steps.
    values = np.append(np.full(players, np.mean(list(fixed.values()))), 0.0)
    values[list(fixed)] = list(fixed.values())
    free = np.append(~np.isin(np.arange(players), list(fixed)), first_mover)
    model = _Model(tally, values, free)

    played = tally.sums(tally.games, tally.games, players)
    evenly = tally.games * (1 / played[tally.a] + 1 / played[tally.b]) / 2
    model.maximise(prior * evenly, ROUGH_TOLERANCE)
    # With a trace of the even spread, no match is left without any.
    shares = model.leverage() + evenly / 1_000
    shares *= players / 2 / shares.sum()
    model.maximise(prior * shares, FINAL_TOLERANCE)
    return BradleyTerryFit(model.values, model.inverse, model.variance(extra=MAX_VARIANCE * shares))


class _Model:
    """The likelihood and its derivatives. Arrays are (matches,), or (2, matches) by `a`'s seat.

    The advantage has one virtual draw of its own, between equals, for when no seats were swapped.
    """

    def __init__(self, tally: Tally, values: Floats, free: Bools) -> None:
        self.values = values
        self._tally, self._players, self._free = tally, len(values) - 1, free
        results = np.ascontiguousarray(tally.by_seat.T, float)
        self._games, self._points = results.sum(axis=0), np.tensordot(POINTS, results, 1)

    def maximise(self, draws: Floats, tolerance: float) -> None:
        """Maximise the likelihood by Newton's method, with `draws` virtual draws in each match."""
        tally, values = self._tally, self.values
        virtual = self._games * (draws / tally.games)
        games, points = self._games + virtual, self._points + virtual / 2
        for _ in range(MAX_ITERATIONS):
            gaps, seat_score = self._gaps(values), expit(values[-1])
            self._expected = expit(gaps)
            residuals, weights = points - games * self._expected, games * self._expected
            weights *= expit(-gaps)
            total, self._weights = residuals.sum(axis=0), weights.sum(axis=0)
            for_advantage = SIGNS @ residuals.sum(axis=1) + 0.5 - seat_score
            gradient = np.append(tally.sums(total, -total, self._players), for_advantage)
            last = weights.sum() + seat_score * (1 - seat_score)
            hessian = self._matrix(self._weights, SIGNS @ weights, last)

            step = solve(hessian, gradient * self._free)
            values += step * MAX_STEP / max(np.abs(self._gaps(step)).max(), MAX_STEP)
            if gradient @ step <= tolerance:
                self.inverse = invert(hessian)
                self.inverse[~self._free] = 0
                return
        raise ArithmeticError("The ratings did not converge.")

    def leverage(self) -> Floats:
        """Return how far each match's fitted score follows its own result, from 0 to 1."""
        a, b, inverse = self._tally.a, self._tally.b, self.inverse
        leverage: Floats = self._weights * (inverse[a, a] + inverse[b, b] - 2 * inverse[a, b])
        return leverage.clip(0)

    def variance(self, extra: Floats) -> "scipy.sparse.coo_array":
        """Return `V`, plus `extra` for each match so that one of only draws has some.

        The fit leans towards the rounds that it is fitted to, which makes their residuals too
        small. Dividing by 1 - leverage undoes that (MacKinnon and White's HC2).
        """
        tally = self._tally
        kept = 1 - np.minimum(self.leverage() / tally.rounds.sum(axis=(1, 2)), MAX_LEVERAGE)
        first, second, product = (part / kept for part in tally.residual_moments(self._expected.T))
        return self._matrix(
            first + second + 2 * product + extra,
            first - second + extra * (SIGNS @ self._games) / tally.games,
            np.sum(first + second - 2 * product + extra) + MAX_VARIANCE,
        )

    def _gaps(self, values: Floats) -> Floats:
        gaps: Floats = values[self._tally.a] - values[self._tally.b] + values[-1] * SIGNS[:, None]
        return gaps

    def _matrix(self, square: Floats, mixed: Floats, last: float) -> "scipy.sparse.coo_array":
        """Return the matrix of a quadratic form, with the identity's rows for the fixed values.

        The form is `sum(square * gap^2 + 2 * mixed * gap * advantage) + last * advantage^2`.
        """
        tally, players, free = self._tally, self._players, self._free
        all_values = np.arange(players + 1)
        a, b = np.append(tally.a, all_values[:-1]), np.append(tally.b, np.full(players, players))
        off_diagonal = np.append(-square, tally.sums(mixed, -mixed, players)) * (free[a] & free[b])
        diagonal = np.where(free, np.append(tally.sums(square, square, players), last), 1.0)
        indices = np.concatenate([a, b, all_values]), np.concatenate([b, a, all_values])
        return scipy.sparse.coo_array(
            (np.concatenate([off_diagonal, off_diagonal, diagonal]), indices)
        )
