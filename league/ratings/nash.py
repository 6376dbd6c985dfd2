"""Nash averaging (Balduzzi, Tuyls, Perolat and Graepel, 2018), on scores in place of their logits.

Elo rewards beating whoever happens to be in the field. Suppose instead that two sides each pick a
player to field. Of that game's equilibria take the most even mixture, by entropy. A player's Nash
average is its expected score against that mixture: 1/2 for those in it, and less for all others.
Entering more copies of a player changes no one's average.
"""

import numpy as np
import scipy
from scipy.special import logsumexp, softmax
from threadpoolctl import threadpool_limits

from sparring.envs.arrays import Floats
from sparring.league.ratings.scale import Scale, expected_score

MODEL_GAMES = (
    2.0  # each match gets this many at the score that Elo expects, for pairs that lack any
)
SLACK = 1e-7  # the weight of a penalty that keeps the dual finite, where the equilibrium is unique


def score_matrix(scale: Scale) -> Floats:
    """Every player's expected score against every other: (players, players)."""
    tally, scores = scale.tally, expected_score(scale.elos[:, None] - scale.elos)
    met = (tally.points + MODEL_GAMES * scores[tally.a, tally.b]) / (tally.games + MODEL_GAMES)
    scores[tally.a, tally.b], scores[tally.b, tally.a] = met, 1 - met
    return scores


def nash_mixture(scores: Floats) -> Floats:
    """The mixture of greatest entropy against which no player scores over 1/2.

    The dual has a price for each player's constraint, and the mixture is a softmax of the prices.
    """
    leads = scores - 0.5

    def dual(prices: Floats) -> tuple[float, Floats]:
        logits = leads @ prices
        value = logsumexp(logits) + SLACK / 2 * prices @ prices
        return value, softmax(logits) @ leads + SLACK * prices

    options = {"ftol": 0, "gtol": 1e-5, "maxiter": 1_000}
    bounds, start = [(0, None)] * len(leads), np.zeros(len(leads))
    with threadpool_limits(1, "blas"):  # NumPy's threads and SciPy's would wait on each other
        best = scipy.optimize.minimize(
            dual, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
    mixture: Floats = softmax(leads @ best.x)
    return mixture
