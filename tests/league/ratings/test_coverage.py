"""Tests that rating intervals cover the truth, in simulations with known strengths."""

import itertools

import numpy as np
import pytest

from sparring.league.ratings.config import RatingConfig
from sparring.league.ratings.scale import EloFit, expected_score
from sparring.league.ratings.sprt import Sprt
from sparring.league.ratings.tally import Tally

SCHEDULES = {  # the true ratings, and the games of each two players
    "balanced": (np.arange(6) * 80, dict.fromkeys(itertools.combinations(range(6), 2), 20)),
    "wide": (np.arange(16) * 120, dict.fromkeys(itertools.combinations(range(16), 2), 4)),
    "chain": (np.arange(8) * 100, {(i, i + 1): (20, 200)[i % 2] for i in range(7)}),
    "gauntlet": (np.arange(6) * 60, {(0, i): 16 * i for i in range(1, 6)}),
}


def simulate(schedule, drawish=0.0, advantage=0.0, lopsided=0.0, first_mover=False, times=500):
    """Yield the fits of `times` tournaments. In a `lopsided` opening, seat 0 always wins."""
    (truth, matches), random = schedule, np.random.default_rng(0)
    rows = [(*pair[:: 1 - n % 2 * 2], n // 2) for pair, k in matches.items() for n in range(k)]
    first, second, rounds = np.array(rows).T
    score = expected_score(truth[first] - truth[second] + advantage)
    score = (score - lopsided / 2) / (1 - lopsided)
    draw = drawish * 2 * np.minimum(score, 1 - score)
    names, method = list(map(str, truth)), RatingConfig({"0": 0}, first_mover=first_mover)
    for _ in range(times):
        luck = random.random(len(rows))
        results = (luck < score - draw / 2).astype(int) - (luck > score + draw / 2)
        results[np.repeat(random.random(len(rows) // 2) < lopsided, 2)] = 1
        yield EloFit.of(names, Tally.of(first, second, results, rounds), method)


def coverage(fits):
    estimates = [(int(n), s.estimate(i)) for s in fits for i, n in enumerate(s.names) if i]
    return np.mean([estimate.low <= truth <= estimate.high for truth, estimate in estimates])


@pytest.mark.parametrize("drawish", [0, 0.8])
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_intervals_cover_the_truth_95_times_in_100(schedule, drawish):
    assert 0.92 <= coverage(simulate(SCHEDULES[schedule], drawish)) <= 0.98


def test_paired_games_count_as_pairs():
    """Taken singly, these games would give intervals that cover the truth nearly always."""
    close = np.arange(4) * 20, dict.fromkeys(itertools.combinations(range(4), 2), 80)
    assert 0.92 <= coverage(simulate(close, lopsided=0.7)) <= 0.98


def test_the_first_movers_advantage_is_covered_too():
    fits = list(simulate(SCHEDULES["balanced"], 0.3, advantage=100, first_mover=True))
    assert 0.92 <= coverage(fits) <= 0.98
    assert 0.92 <= np.mean([s.first_mover.low <= 100 <= s.first_mover.high for s in fits]) <= 0.98


def test_between_equals_the_likelihood_of_superiority_is_uniform():
    probs = [s.superiority(0, 1) for s in simulate((np.zeros(2, int), {(0, 1): 200}), 0.5)]
    assert np.quantile(probs, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.06)


@pytest.mark.parametrize(("elo", "wrong"), [(0, "H1"), (60, "H0")])
def test_the_sprt_errs_no_more_than_it_says(elo, wrong):
    random, score, answers = np.random.default_rng(0), float(expected_score(elo)), []
    for _ in range(200):
        test = Sprt(0, 60, 0.1, 0.1)
        while not test.accepted:
            test = test.after(
                [random.choice([1, 0, -1], 2, p=[score - 0.25, 0.5, 0.75 - score]).sum()]
            )
        answers.append(test.accepted)
    assert 0.03 <= answers.count(wrong) / len(answers) <= 0.13


def test_the_llr_is_near_its_normal_approximation():
    rounds = np.array([60, 900, 2000, 1010, 75])
    scores = np.repeat(np.linspace(0, 1, 5), rounds)
    null, other = expected_score(np.array([0, 5]))
    normal = len(scores) * (other - null) * (2 * scores.mean() - null - other) / (2 * scores.var())
    test = Sprt(0, 5).after(np.repeat(range(-2, 3), rounds))
    assert test.llr == pytest.approx(normal, rel=0.01)
    assert test.bounds == pytest.approx((-2.944, 2.944), abs=1e-3)
