"""Tests of Nash averaging, and of finding non-transitive cycles."""

import itertools

import numpy as np
import pytest

from sparring.league import rate
from sparring.league.ratings.nash import nash_mixture
from support.results import match

RING = match("rock", "scissors", 90, 0, 10) + match("scissors", "paper", 80, 0, 20)
RING += match("paper", "rock", 70, 0, 30)


def test_the_mixture_of_a_weighted_rock_paper_scissors():
    payoffs = np.array([[0, -0.2, 0.4], [0.2, 0, -0.3], [-0.4, 0.3, 0]])
    assert nash_mixture(payoffs + 0.5) == pytest.approx(np.array([3, 4, 2]) / 9, abs=1e-3)


def test_copies_share_their_part_evenly_and_change_nothing_else():
    scores = np.array([[0.5, 0.1, 0.9, 0.8], [0.9, 0.5, 0.1, 0.8], [0.1, 0.9, 0.5, 0.8], [0.2] * 4])
    scores[3, 3], copied = 0.5, [0, 0, 0, 1, 2, 3]
    scores = scores[np.ix_(copied, copied)]
    mixture = nash_mixture(scores)
    assert mixture == pytest.approx([1 / 9] * 3 + [1 / 3, 1 / 3, 0], abs=1e-3)
    assert scores @ mixture == pytest.approx([0.5] * 5 + [0.2], abs=1e-3)


def test_a_bully_of_the_weak_leads_by_elo_but_not_by_nash_average():
    games = match("solid", "bully", 60, 0, 40)
    for weak in "xyz":
        games += match("bully", weak, 99, 0, 1) + match("solid", weak, 70, 0, 30)
    standings = rate(games)
    assert standings.players[0].name == "bully"
    assert (standings["solid"].nash_share, standings["solid"].nash_average) == (1, 0.5)
    assert standings["bully"].nash_average == pytest.approx(0.4, abs=0.01)


def test_a_cycle_is_found_with_its_scores():
    (cycle,) = rate(RING + match("rock", "pebble", 100, 0, 0)).cycles
    assert (cycle.players, cycle.scores) == (["rock", "scissors", "paper"], [0.9, 0.8, 0.7])
    assert str(cycle).startswith("rock beats scissors (90%), which beats paper (80%), which")


def test_longer_cycles_are_found_and_the_strongest_comes_first():
    square = [game for a, b in zip("abcd", "bcda", strict=True) for game in match(a, b, 95, 0, 5)]
    first, second = rate(RING + square).cycles
    assert (sorted(first.players), len(second.players)) == (list("abcd"), 3)


def test_luck_makes_no_cycles():
    random, pairs = np.random.default_rng(0), list(itertools.combinations(map(str, range(40)), 2))
    assert not rate((a, b, random.integers(2)) for a, b in pairs * 30).cycles
