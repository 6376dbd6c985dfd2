"""Mean returns, Plackett-Luce ratings and the SPRT of returns, against known truths and a peer."""

import itertools
from collections import Counter

import choix
import numpy as np
import pytest

from sparring.envs.registry import find_game
from sparring.league.matches.seating import count_matches, schedule, seating
from sparring.league.ratings.config import RatingConfig
from sparring.league.ratings.outcomes import Outcomes
from sparring.league.ratings.returns import MeanReturns
from sparring.league.ratings.scale import ELO, EloFit
from sparring.league.ratings.sprt import Sprt, of_returns
from support import payoff_games

TRIALS = 400


def outcomes_of(players, returns, matches=None, rounds=None):
    count, seats = players.shape
    matches = np.zeros(count, int) if matches is None else matches
    rounds = np.arange(count) if rounds is None else rounds
    return Outcomes(np.arange(count + 1) * seats, players.ravel(), returns.ravel(), matches, rounds)


def round_robin(players, seats, games):
    """Return the players by seat, the match and the round of each game."""
    rows = [
        ([match[index] for index in seating(seats, seats, n)], number, n // seats)
        for number, match in enumerate(itertools.combinations(range(players), seats))
        for n in range(games)
    ]
    return tuple(map(np.array, zip(*rows, strict=True)))


def fit(outcomes, players, **config):
    return EloFit.of_places(list(map(str, range(players))), outcomes, RatingConfig(**config))


@pytest.mark.parametrize(
    ("players", "seats", "games"), [(2, 2, 40), (5, 2, 8), (5, 3, 30), (8, 4, 4)]
)
def test_intervals_of_mean_returns_cover_the_truth(players, seats, games):
    """Each deal favours some seats, and a rare game has ten times the stakes."""
    rng, skills = np.random.default_rng(0), np.linspace(-0.3, 0.3, players)
    seated, matches, rounds = round_robin(players, seats, games)
    edges = skills[seated] - skills[seated].mean(axis=1, keepdims=True)
    truths, covered = np.bincount(seated.ravel(), edges.ravel()) / np.bincount(seated.ravel()), []
    for _ in range(TRIALS):
        deals = np.repeat(rng.normal(0, 3, (len(seated) // seats, seats)), seats, axis=0)
        luck = deals + rng.normal(size=seated.shape) * np.where(
            rng.random((len(seated), 1)) < 0.05, 10, 1
        )
        returns = edges + luck - luck.mean(axis=1, keepdims=True)
        means = MeanReturns(outcomes_of(seated, returns, matches, rounds), players)
        _, low, high = means.weighted_sum({0: 1, 1: -1})
        covered.append([low <= truths[0] - truths[1] <= high])
        covered[-1] += [
            low <= truths[n] <= high for n in range(players) for _, low, high in [means.mean(n)]
        ]
    of_gaps, *of_means = np.mean(covered, axis=0)
    print(f"{of_gaps:.3f} {np.mean(of_means):.3f}")
    assert 0.92 <= of_gaps <= 0.98
    assert 0.92 <= np.mean(of_means) <= 0.98


def test_the_luck_of_a_deal_cancels_within_its_round():
    seated, matches, rounds = round_robin(2, 2, 100)
    deals = np.repeat(np.random.default_rng(0).normal(0, 50, 50), 2)[:, None] * [1, -1]
    outcomes = outcomes_of(seated, deals + np.where(seated == 0, 0.5, -0.5), matches, rounds)
    assert MeanReturns(outcomes, 2).mean(0) == pytest.approx((0.5, 0.5, 0.5))


@pytest.mark.parametrize(
    ("players", "seats", "games", "only_winner"),
    [(4, 3, 12, False), (6, 4, 4, False), (9, 8, 8, False), (5, 3, 30, True)],
)
def test_intervals_of_plackett_luce_ratings_cover_the_truth(players, seats, games, only_winner):
    rng, strengths = np.random.default_rng(0), np.linspace(-1, 1, players)
    (seated, matches, rounds), covered = round_robin(players, seats, games), []
    for _ in range(TRIALS // 2):
        returns = strengths[seated] + rng.gumbel(size=seated.shape)
        returns = 1.0 * (returns == returns.max(1, keepdims=True)) if only_winner else returns
        fitted = fit(outcomes_of(seated, returns, matches, rounds), players).strengths().values()
        covered += [
            low <= ELO * s <= high for (_, low, high), s in zip(fitted, strengths, strict=True)
        ]
    print(f"{np.mean(covered):.3f}")
    assert 0.92 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize("only_winner", [False, True])
def test_the_fit_agrees_with_choix(only_winner):
    rng = np.random.default_rng(0)
    seated = np.array([rng.permutation(9)[:4] for _ in range(300)])
    returns = np.linspace(-1, 1, 9)[seated] + rng.gumbel(size=seated.shape)
    rankings = np.take_along_axis(seated, (-returns).argsort(axis=1), axis=1).tolist()
    if only_winner:
        returns = 1.0 * (returns == returns.max(axis=1, keepdims=True))
        theirs = choix.ilsr_top1(9, [(first, rest) for first, *rest in rankings], tol=1e-12)
    else:
        theirs = choix.ilsr_rankings(9, rankings, tol=1e-12)
    assert fit(outcomes_of(seated, returns), 9, prior=0).elos == pytest.approx(
        ELO * theirs, abs=1e-3
    )


def test_a_tie_favours_nobody_and_a_player_that_never_placed_stays_finite():
    seated = np.tile([0, 1, 2], (20, 1))
    fitted = fit(outcomes_of(seated, np.tile([1.0, 1, 0], (20, 1))), 3, prior=0)
    assert fitted.elos[0] == pytest.approx(fitted.elos[1])
    assert (fitted.prior, fitted.elos[2] < fitted.elos[0] - 400) == (1, True)


@pytest.mark.parametrize(("elo", "wrong"), [(0, "H1"), (60, "H0")])
def test_the_sprt_of_returns_keeps_its_error_rates_with_skewed_stakes(elo, wrong):
    rng, accepted = np.random.default_rng(0), Counter()
    for _ in range(300):
        leads = (rng.exponential(size=3_000) - 1 + elo / (2**0.5 * ELO)) * 7
        for count, sums in enumerate(zip(leads.cumsum(), (leads**2).cumsum(), strict=True), 1):
            test = Sprt(0, 60, rounds=(0, 0, count, 0, 0), by_return=True)
            if answer := of_returns(test, *sums).accepted:
                accepted[answer] += 1
                break
    assert accepted.total() == 300
    assert accepted[wrong] / 300 < 0.08


@pytest.mark.parametrize(("players", "seats"), [(2, 3), (3, 3), (5, 3), (3, 8), (6, 4)])
def test_tables_and_seats_are_balanced(players, seats):
    game = find_game(f"{payoff_games.__file__}:Offers,agents={seats}")
    matches = schedule(game, players)
    assert len(matches) == len(set(matches)) == count_matches(game, players)
    tables = [[m[i] for i in seating(seats, seats, n)] for m in matches for n in range(6 * seats)]
    by_seat = Counter(pair for table in tables for pair in enumerate(table))
    assert (len(by_seat), len(set(by_seat.values()))) == (players * seats, 1)
    if seats <= min(players, 4):  # six rounds then have every order
        follows = Counter(pair for t in tables for pair in zip(t, t[1:] + t[:1], strict=True))
        assert (len(follows), len(set(follows.values()))) == (players * (players - 1), 1)
    gauntlet = schedule(game, players, challengers=1)
    assert [match.count(0) for match in gauntlet] == [1] * count_matches(game, players, 1)
