"""The maximum-likelihood Plackett-Luce fit, which rates the places in games of several players.

First place goes to each player in proportion to `exp(strength)`, second place likewise among the
rest, and so on (Luce, 1959; Plackett, 1975). So one player finishes ahead of another with the
probability that Elo gives for their gap. Players who share the last place are left unordered, which
is exact for a game that has only a winner. Any other tie gets Efron's approximation (1977).

The prior and the sandwich covariance are as in `elo.py`, with a round as the unit: the places of
one game are never taken for independent pairs. `choix` does this fit, but without ties, fixed
ratings or errors.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import scipy
from scipy.special import expit

from sparring.core.arrays import Array, Floats, Ints
from sparring.core.jit import allocating, compiled
from sparring.league.ratings.elo import (
    FINAL_TOLERANCE,
    MAX_ITERATIONS,
    MAX_STEP,
    MAX_VARIANCE,
    BradleyTerryFit,
)
from sparring.league.ratings.outcomes import Outcomes
from sparring.league.ratings.tally import ABSENT, Tally

AHEAD, LEVEL, BOTH_LAST = range(3)
MODEL_ROUNDS = 10  # virtual ones for each player, with the variance that the model expects


class PairCounts(NamedTuple):
    """How each two players stood to each other, in the games that they shared."""

    tally: Tally
    """Their results, as if each game had been one between them."""
    informative: Tally
    """The same without the ties for last place, of which the fit takes no notice."""


def pair_counts(outcomes: Outcomes, players: int) -> PairCounts:
    """Count the games for each pair of different players that met."""
    ranked, counts = outcomes.by_place(), np.zeros((3, players, players), np.int32)
    _count_pairs(ranked.starts, ranked.players, ranked.returns, counts)
    a, b = np.nonzero(np.triu((met := counts.any(axis=0)) | met.T, 1))
    level, last = (counts[kind, a, b] + counts[kind, b, a] for kind in (LEVEL, BOTH_LAST))
    tallies = []
    for draws in (level + last, level):
        rounds = np.zeros((len(a), 4, 4), np.int64)
        rounds[:, :ABSENT, ABSENT] = np.column_stack(
            [counts[AHEAD, b, a], draws, counts[AHEAD, a, b]]
        )
        tallies.append(Tally(a, b, rounds))
    return PairCounts(*tallies)


def fit_plackett_luce(
    outcomes: Outcomes, pairs: Tally, players: int, fixed: Mapping[int, float], prior: float
) -> BradleyTerryFit:
    """Return what `fit_bradley_terry` does, with no advantage. `pairs` says who met how often."""
    ranked, values = outcomes.by_place(), np.full(players, np.mean(list(fixed.values())))
    values[list(fixed)] = list(fixed.values())
    free = np.flatnonzero(~np.isin(np.arange(players), list(fixed)))
    played = pairs.sums(pairs.games, pairs.games, players)
    shares = pairs.games * (1 / played[pairs.a] + 1 / played[pairs.b]) / 2
    for _ in range(MAX_ITERATIONS):
        slopes, hessian = _derivatives(ranked.starts, ranked.players, ranked.returns, values)
        expected = expit(values[pairs.a] - values[pairs.b])
        pulls = prior * shares * (0.5 - expected)
        gradient = np.bincount(ranked.players, slopes, players) + pairs.sums(pulls, -pulls, players)
        hessian += _laplacian(pairs, prior * shares * expected * (1 - expected), players)
        factor = scipy.linalg.cho_factor(hessian[np.ix_(free, free)])
        step = scipy.linalg.cho_solve(factor, gradient[free])
        values[free] += step * MAX_STEP / max(np.ptp(np.append(step, 0)), MAX_STEP)
        if gradient[free] @ step <= FINAL_TOLERANCE:
            break
    else:
        raise ArithmeticError("The ratings did not converge.")

    inverse, units = np.zeros((players + 1, players + 1)), outcomes.units.max() + 1
    inverse[np.ix_(free, free)] = scipy.linalg.cho_solve(factor, np.eye(len(free)))
    by_unit = scipy.sparse.csr_array((slopes, (outcomes.units[ranked.games], ranked.players)))
    # The fit leans towards its own games, which makes their slopes too small (HC1).
    places = len(ranked.players) / len(ranked) - 1
    variance = (by_unit.T @ by_unit).toarray() / max(1 - len(free) / (units * places), 0.5)
    trust = by_unit.nnz / (by_unit.nnz + MODEL_ROUNDS * players)
    variance = trust * variance + (1 - trust) * hessian
    variance += _laplacian(pairs, MAX_VARIANCE * shares, players)
    padded = scipy.sparse.coo_array(np.pad(variance, (0, 1)))
    return BradleyTerryFit(np.append(values, 0.0), inverse, padded)


def _laplacian(pairs: Tally, weights: Floats, players: int) -> Floats:
    """Return the matrix of the form `sum(weights * gap^2)`."""
    matrix = np.diag(pairs.sums(weights, weights, players))
    matrix[pairs.a, pairs.b] = matrix[pairs.b, pairs.a] = -weights
    return matrix


@allocating
def _derivatives(
    starts: Ints, players: Ints, returns: Floats, values: Floats
) -> tuple[Floats, Floats]:
    """Return the log-likelihood's slope by each seat's strength, and minus its Hessian."""
    slopes, hessian = np.zeros(len(players)), np.zeros((len(values), len(values)))
    probs = np.empty(len(players))
    for game in range(len(starts) - 1):
        first, end = starts[game], starts[game + 1]
        while returns[first] > returns[end - 1]:  # each set of seats that share a place
            tied, highest = 0, -math.inf
            for seat in range(first, end):
                tied += returns[seat] == returns[first]
                highest = max(highest, values[players[seat]])
            for placed in range(tied):
                total = 0.0
                for seat in range(first, end):
                    left = 1 - placed / tied if seat < first + tied else 1.0
                    probs[seat] = left * math.exp(values[players[seat]] - highest)
                    total += probs[seat]
                slopes[first + placed] += 1
                for seat in range(first, end):
                    prob = probs[seat] / total
                    slopes[seat] -= prob
                    hessian[players[seat], players[seat]] += prob
                    for other in range(first, end):
                        hessian[players[seat], players[other]] -= prob * probs[other] / total
            first += tied
    return slopes, hessian


@compiled
def _count_pairs(starts: Ints, players: Ints, returns: Floats, counts: Array) -> None:
    for game in range(len(starts) - 1):
        end = starts[game + 1]
        for seat in range(starts[game], end):
            level = BOTH_LAST if returns[seat] == returns[end - 1] else LEVEL
            for other in range(seat + 1, end):
                kind = AHEAD if returns[seat] > returns[other] else level
                counts[kind, players[seat], players[other]] += 1
