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

from sparring.core.arrays import Floats
from sparring.league.ratings.scale import EloFit, expected_score

MODEL_GAMES = 2.0  # virtual games in each match, at the score that Elo expects
SLACK = 1e-7  # the weight of a penalty that keeps the dual finite, where the equilibrium is unique


def score_matrix(fit: EloFit) -> Floats:
    """Return every player's expected score against every other: (players, players)."""
    tally, scores = fit.tally, expected_score(fit.elos[:, None] - fit.elos)
    met = (tally.points + MODEL_GAMES * scores[tally.a, tally.b]) / (tally.games + MODEL_GAMES)
    scores[tally.a, tally.b], scores[tally.b, tally.a] = met, 1 - met
    return scores


def margin_matrix(returns: Floats) -> Floats:
    """Return half of each row's lead in return over each column, which is a zero-sum game.

    `returns` has NaN for a pair that never met. Its margin comes from a least-squares fit of a
    strength for each player (Massey, 1997).
    """
    margins = (returns - returns.T) / 2
    met = ~np.isnan(margins)
    laplacian = np.diag(met.sum(axis=1)) - met
    strengths = np.linalg.solve(laplacian + 1.0, np.nansum(margins, axis=1))
    return np.where(met, margins, strengths[:, None] - strengths)


def nash_mixture(scores: Floats) -> Floats:
    """Return the maximum-entropy mixture against which no player scores over 1/2: (players,).

    The dual has a Lagrange multiplier for each player's constraint. The mixture is a softmax of
    each player's payoffs, weighted by those multipliers.
    """
    payoffs = scores - 0.5

    def dual(multipliers: Floats) -> tuple[float, Floats]:
        logits = payoffs @ multipliers
        value = logsumexp(logits) + SLACK / 2 * multipliers @ multipliers
        return value, softmax(logits) @ payoffs + SLACK * multipliers

    options = {"ftol": 0, "gtol": 1e-5, "maxiter": 1_000}
    bounds, start = [(0, None)] * len(payoffs), np.zeros(len(payoffs))
    with threadpool_limits(1, "blas"):  # NumPy's threads and SciPy's would wait on each other
        best = scipy.optimize.minimize(
            dual, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
    mixture: Floats = softmax(payoffs @ best.x)
    return mixture
