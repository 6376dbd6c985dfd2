"""The sequential probability ratio test (SPRT), which stops a match once its answer is clear.

It asks whether the first player is `elo0` or `elo1` above the second. The unit is the round, whose
two games give 0 to 2 points. Each hypothesis gets the likeliest distribution over those five
outcomes that has its mean: the generalised test of Li, Liu and Ying (2014).

Where returns vary in size, the hypotheses are in normalised Elo, as fishtest's are: the mean lead
in return over its standard deviation, scaled so that it agrees with Elo for a small gap in a game
that is won or lost. So the same bounds ask for about as many games, whatever the stakes.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import scipy

from sparring.core.arrays import Floats
from sparring.core.errors import InputError
from sparring.league.ratings.scale import ELO, expected_score

SCORES = np.linspace(0, 1, 5)  # the first player's, in a round
MIN_COUNT = 1e-3  # the count of an outcome that has not come up, so that it stays possible
MAX_ELO = 1_000
MIN_ROUNDS = 30  # before returns can decide, since fewer say too little of their spread


@dataclass(frozen=True)
class Sprt:
    """The hypotheses of an SPRT, and its state after the rounds so far."""

    elo0: float
    elo1: float
    alpha: float = 0.05
    """The probability of accepting H1 when the gap is `elo0`."""
    beta: float = 0.05
    """The probability of accepting H0 when the gap is `elo1`."""
    rounds: tuple[int, ...] = (0, 0, 0, 0, 0)
    """Pentanomial counts of the rounds that gave the first player 0, 1/2, 1, 3/2 and 2 points."""
    llr: float = 0.0
    """The log-likelihood ratio of H1 to H0."""
    accepted: Literal["H0", "H1"] | None = None
    by_return: bool = False
    """Whether it reads the returns, in normalised Elo, and not who won."""

    @classmethod
    def of(cls, numbers: Sequence[float | str]) -> Self:
        """Return a new test from a user's `elo0, elo1`, with or without `alpha, beta`."""
        try:
            elo0, elo1, *errors = map(float, numbers)
            alpha, beta = errors or (cls.alpha, cls.beta)
        except (TypeError, ValueError):
            raise InputError("--sprt takes ELO0,ELO1 or ELO0,ELO1,ALPHA,BETA: try 0,10.") from None
        if not -MAX_ELO <= elo0 < elo1 <= MAX_ELO:
            raise InputError(f"--sprt needs ELO0 below ELO1, and both within ±{MAX_ELO:,}.")
        if not (0 < alpha < 0.5 and 0 < beta < 0.5):
            raise InputError("--sprt needs ALPHA and BETA above 0 and below 0.5.")
        return cls(elo0, elo1, alpha, beta)

    @property
    def bounds(self) -> tuple[float, float]:
        """Wald's bounds on the LLR: H0 is accepted at the first, and H1 at the second."""
        return math.log(self.beta / (1 - self.alpha)), math.log((1 - self.beta) / self.alpha)

    def after(self, leads: Iterable[int]) -> Self:
        """Return the test after more rounds, each as the first player's wins less its losses."""
        rounds = list(self.rounds)
        for lead in leads:
            rounds[lead + 2] += 1
        counts = np.maximum(rounds, MIN_COUNT)
        null, other = (_log_likelihood(counts, elo) for elo in (self.elo0, self.elo1))
        return replace(self, rounds=tuple(rounds), llr=other - null)._judged()

    def _judged(self) -> Self:
        low, high = self.bounds
        return replace(
            self, accepted="H1" if self.llr >= high else "H0" if self.llr <= low else None
        )

    def verdict(self, first: str, second: str) -> str:
        """Return a sentence on the state of the test between the two named players."""
        low, high = self.bounds
        details = f"LLR {self.llr:.2f}, with bounds of {low:.2f} and {high:.2f}"
        games, lead = f"{2 * sum(self.rounds):,} games", f"the lead of {first} over {second} is"
        if self.accepted is None:
            return f"The SPRT is undecided after {games} ({details})."
        answer = f"more than {self.elo0:g}" if self.accepted == "H1" else f"less than {self.elo1:g}"
        answer += " normalised Elo, by returns" if self.by_return else " Elo"
        return f"The SPRT accepted {self.accepted} after {games}: {lead} {answer} ({details})."


def of_returns(test: Sprt, leads: float, squares: float) -> Sprt:
    """Return the test after its `rounds`, given the sums of their leads in return and the squares.

    The statistic is the mean lead over its root mean square, which is nearly normal.
    """
    count, ratios = sum(test.rounds), np.array([test.elo0, test.elo1]) / (math.sqrt(2) * ELO)
    null, other = (ratios / np.hypot(1, ratios)).tolist()
    statistic = leads / math.sqrt(count * squares) if squares else 0.0
    test = replace(test, llr=float(count * (other - null) * (statistic - (null + other) / 2)))
    return test._judged() if count >= MIN_ROUNDS else test


def _log_likelihood(counts: Floats, elo: float) -> float:
    """Return the highest log-likelihood of any distribution with this mean, less a constant.

    That distribution is the observed one divided by `1 + tilt * offset`, for one value of `tilt`.
    """
    offsets = SCORES - expected_score(elo)
    limits = -(1 - 1e-12) / offsets[[-1, 0]]
    tilt = scipy.optimize.brentq(lambda tilt: counts @ (offsets / (1 + tilt * offsets)), *limits)
    return float(-counts @ np.log1p(tilt * offsets))
