"""Maximum-likelihood strengths, and how sure they are.

The model is Bradley and Terry's: `a` expects the score `sigmoid(strength[a] - strength[b])` against
`b`, a draw being half a point. Newton's method fits all games at once, whatever their order.

The covariance is the sandwich `H^-1 V H^-1`. `H` is the curvature of the likelihood, and `V` the
variance that the scores really showed, one round at a time. The textbook `H^-1` alone assumes that
there are no draws, and that the two games of a round, which share an opening, are independent.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy.special import expit

from sparring.envs.arrays import Floats, Ints

MAX_STEP = 2.0  # far from the answer, a full Newton step overshoots
TOLERANCE = 1e-9
MAX_ITERATIONS = 500


@dataclass(frozen=True)
class Tally:
    """All that the fit needs to know: a row for each two players who met, from the side of `a`."""

    a: Ints
    b: Ints
    wins: Ints
    draws: Ints
    losses: Ints
    moments: Floats
    """(matches, 3): the sums over rounds of points^2, points * games and games^2."""

    @classmethod
    def of(cls, first: Ints, second: Ints, results: Ints, rounds: Ints) -> Self:
        """From one entry per game. `results` are +1, 0 or -1 for `first`."""
        results = np.where(first < second, results, -results)
        pairs = np.minimum(first, second) << 32 | np.maximum(first, second)
        pairs, match = np.unique(pairs, return_inverse=True)
        keys, group = np.unique(match << 32 | rounds, return_inverse=True)
        points, games = np.bincount(group, (results + 1) / 2), np.bincount(group)
        products = (points**2, points * games, games**2)
        wins, draws, losses = (
            np.bincount(match[results == result], minlength=len(pairs)) for result in (1, 0, -1)
        )
        moments = np.column_stack([np.bincount(keys >> 32, product) for product in products])
        return cls(pairs >> 32, pairs & 0xFFFFFFFF, wins, draws, losses, moments.astype(float))

    def __add__(self, other: Self) -> Self:
        """These matches and another set, in which no two players meet again."""
        names = [field.name for field in fields(self)]
        return type(self)(*(np.concatenate([getattr(self, n), getattr(other, n)]) for n in names))

    @property
    def games(self) -> Ints:
        return self.wins + self.draws + self.losses

    @property
    def points(self) -> Floats:
        return self.wins + self.draws / 2

    def by_player(self, for_a: Floats | Ints, for_b: Floats | Ints, players: int) -> Floats:
        """Each player's sum, given what each match adds for its `a` and for its `b`."""
        total = np.bincount(self.a, for_a, players) + np.bincount(self.b, for_b, players)
        return total.astype(float)


def fit(
    tally: Tally, players: int, fixed: Mapping[int, float], prior: float
) -> tuple[Floats, Floats]:
    """The strengths, (players,), and their covariance. Every group needs a `fixed` player.

    `prior` virtual draws for each player, spread over its games, keep a perfect score finite.
    """
    a, b = tally.a, tally.b
    played = tally.by_player(tally.games, tally.games, players)
    virtual = prior * tally.games * (1 / played[a] + 1 / played[b]) / 2
    games, points = tally.games + virtual, tally.points + virtual / 2

    # Starting from the anchors' level saves walking there in short steps.
    strengths = np.full(players, np.mean(list(fixed.values())))
    strengths[list(fixed)] = list(fixed.values())
    free = np.setdiff1d(np.arange(players), list(fixed))

    def spread(weights: Floats) -> Floats:
        """The matrix, over the free players, of a sum of `weight * (x[a] - x[b])^2`."""
        matrix = np.diag(tally.by_player(weights, weights, players))
        matrix[a, b] = matrix[b, a] = -weights
        return matrix[np.ix_(free, free)]

    def loss(strengths: Floats) -> float:
        gaps = strengths[a] - strengths[b]
        return float(np.sum(games * np.logaddexp(0, gaps) - points * gaps))

    for _ in range(MAX_ITERATIONS):
        gaps = strengths[a] - strengths[b]
        expected = expit(gaps)
        surprise = points - games * expected
        curvature = spread(games * expected * expit(-gaps))
        step = np.zeros(players)
        step[free] = np.linalg.solve(curvature, tally.by_player(surprise, -surprise, players)[free])
        step *= MAX_STEP / max(np.abs(step).max(), MAX_STEP)
        while np.abs(step).max() > TOLERANCE and loss(strengths + step) > loss(strengths):
            step /= 2
        if np.abs(step).max() <= TOLERANCE:
            break
        strengths += step
    else:
        raise ArithmeticError("The ratings did not converge.")

    # The sum over a match's rounds of (points - games * expected)^2. A virtual draw adds the most
    # variance that a game can have, so that a match without one surprise still leaves some doubt.
    squares, products, sizes = tally.moments.T
    variance = squares - 2 * expected * products + expected**2 * sizes + virtual / 4
    inverse = np.linalg.inv(curvature)
    covariance = np.zeros((players, players))
    covariance[np.ix_(free, free)] = inverse @ spread(variance) @ inverse
    return strengths, covariance
