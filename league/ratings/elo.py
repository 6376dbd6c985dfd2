"""Maximum-likelihood strengths, and how sure they are.

The model is Bradley and Terry's: `a` expects the score `sigmoid(strength[a] - strength[b])` against
`b`, a draw being half a point. Seat 0 may add an advantage to its strength, the same for everyone.
Newton's method fits all games at once, whatever their order.

A prior of virtual draws keeps a perfect score finite. Spread evenly, many would fall between
players who are far apart, and shrink a wide field. So they go to each match by its leverage, the
share of the answer that rests on it, as in Firth's correction (1993).

The covariance is the sandwich `H^-1 V H^-1`. `H` is the curvature of the likelihood, and `V` the
variance that the scores really showed, one round at a time. The textbook `H^-1` alone assumes that
there are no draws, and that the two games of a round, which share an opening, are independent.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit

from sparring.envs.arrays import Floats, Ints
from sparring.league.ratings.tally import POINTS, Tally

MAX_STEP = 1.5  # a Newton step that changes no gap by more than this is sure to gain
ROUGH, EXACT = 1e-2, 1e-12  # gains in log-likelihood at which a fit stops
MAX_ITERATIONS = 2_000
SIGNS = np.array([1.0, -1.0])  # of the advantage, for `a` in each seat
WIDEST = 0.25  # the variance of a game at even odds with no draws, which is the most there can be
MAX_LEVERAGE = 0.5


def fit(
    tally: Tally, players: int, fixed: Mapping[int, float], prior: float, first_mover: bool
) -> tuple[Floats, Floats]:
    """The strengths followed by seat 0's advantage, (players + 1,), and their covariance.

    Every group needs a `fixed` player. `prior` is the virtual draws for each player, on average.
    Without `first_mover`, the advantage is held at 0.
    """
    # Starting from the anchors' level saves walking there in short steps.
    values = np.append(np.full(players, np.mean(list(fixed.values()))), 0.0)
    values[list(fixed)] = list(fixed.values())
    model = _Model(tally, values, np.setdiff1d(np.arange(players + first_mover), list(fixed)))

    played = tally.sums(tally.games, tally.games, players)
    evenly = tally.games * (1 / played[tally.a] + 1 / played[tally.b]) / 2
    model.climb(prior * evenly, ROUGH)
    # With a trace of the even spread, no match is left without any.
    shares = model.leverage() + evenly / 1_000
    shares *= players / 2 / shares.sum()
    model.climb(prior * shares, EXACT)
    return model.values, model.covariance(doubt=WIDEST * shares)


class _Model:
    """Its arrays are (matches,), or (2, matches) by the seat of `a`.

    The advantage has one virtual draw of its own, between equals, for when no seats were swapped.
    """

    def __init__(self, tally: Tally, values: Floats, free: Ints) -> None:
        self.values = values
        self._tally, self._players, self._free = tally, len(values) - 1, free
        results = np.ascontiguousarray(tally.by_seat.T, float)
        self._games, self._points = results.sum(axis=0), np.tensordot(POINTS, results, 1)

    def climb(self, draws: Floats, tolerance: float) -> None:
        """Go to the top of the likelihood, with so many virtual draws added to each match."""
        tally, values, block = self._tally, self.values, np.ix_(self._free, self._free)
        virtual = self._games * (draws / tally.games)
        games, points = self._games + virtual, self._points + virtual / 2
        for _ in range(MAX_ITERATIONS):
            gaps, edge = self._gaps(values), expit(values[-1])
            self._expected = expit(gaps)
            surprises, weights = points - games * self._expected, games * self._expected
            weights *= expit(-gaps)
            total, self._weights = surprises.sum(axis=0), weights.sum(axis=0)
            for_advantage = SIGNS @ surprises.sum(axis=1) + 0.5 - edge
            gradient = np.append(tally.sums(total, -total, self._players), for_advantage)
            last = weights.sum() + edge * (1 - edge)
            curvature = self._matrix(self._weights, SIGNS @ weights, last)[block]

            step = np.zeros_like(values)
            step[self._free] = np.linalg.solve(curvature, gradient[self._free])
            values += step * MAX_STEP / max(np.abs(self._gaps(step)).max(), MAX_STEP)
            if gradient @ step <= tolerance:
                self._inverse = np.zeros((len(values), len(values)))
                self._inverse[block] = np.linalg.inv(curvature)
                return
        raise ArithmeticError("The ratings did not converge.")

    def leverage(self) -> Floats:
        """From 0 to 1: how far each match's fitted score follows its own result."""
        a, b, inverse = self._tally.a, self._tally.b, self._inverse
        leverage: Floats = self._weights * (inverse[a, a] + inverse[b, b] - 2 * inverse[a, b])
        return leverage.clip(0)

    def covariance(self, doubt: Floats) -> Floats:
        """`doubt` is added to each match's variance, so that nothing but draws still leaves some.

        The fit leans towards the rounds that it is fitted to, which makes their surprises too
        small. Dividing by one less a round's leverage undoes that (MacKinnon and White's HC2).
        """
        tally = self._tally
        kept = 1 - np.minimum(self.leverage() / tally.rounds.sum(axis=(1, 2)), MAX_LEVERAGE)
        first, second, product = (part / kept for part in tally.surprises(self._expected.T))
        variance = self._matrix(
            first + second + 2 * product + doubt,
            first - second + doubt * (SIGNS @ self._games) / tally.games,
            np.sum(first + second - 2 * product + doubt) + WIDEST,
        )
        return self._inverse @ variance @ self._inverse

    def _gaps(self, values: Floats) -> Floats:
        gaps: Floats = values[self._tally.a] - values[self._tally.b] + values[-1] * SIGNS[:, None]
        return gaps

    def _matrix(self, square: Floats, mixed: Floats, last: float) -> Floats:
        """That of `sum(square * gap^2 + 2 * mixed * gap * advantage) + last * advantage^2`."""
        tally, players = self._tally, self._players
        matrix = np.diag(np.append(tally.sums(square, square, players), last))
        matrix[tally.a, tally.b] = matrix[tally.b, tally.a] = -square
        matrix[-1, :-1] = matrix[:-1, -1] = tally.sums(mixed, -mixed, players)
        return matrix
