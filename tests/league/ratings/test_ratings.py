"""Elo ratings, their intervals and their notes, against known answers."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring.envs import InputError
from sparring.league import rate
from sparring.league.ratings import linalg
from sparring.league.ratings.config import RatingConfig, read_anchors
from sparring.league.ratings.scale import EloFit
from sparring.league.ratings.tally import Tally
from support.results import match


def expected(gap):
    return 1 / (1 + 10 ** (-gap / 400))


def test_one_match_has_the_textbook_rating_and_interval():
    a = rate(match("a", "random", 750, 0, 250), prior=0)["a"]
    assert a.elo == pytest.approx(400 * math.log10(3))
    assert a.high - a.elo == pytest.approx(1.96 * 400 / math.log(10) / math.sqrt(187.5), rel=2e-3)
    assert (a.games, a.wins, a.draws, a.losses) == (1000, 750, 0, 250)


def test_the_scale_is_anchored_by_choice_then_by_random_then_by_the_mean():
    games = match("a", "b", 6, 2, 2) + match("b", "random", 7, 1, 2)
    assert rate(games)["random"].elo == 0
    anchored = rate(games, anchors={"a": 1600, "random": 333.3})  # rescaling would blur 1600
    assert (anchored["a"].elo, anchored["a"].low, anchored["random"].elo) == (1600, 1600, 333.3)
    first, second = rate(games[:10]).players
    assert first.elo == pytest.approx(-second.elo)
    assert first.high - first.low == pytest.approx(second.high - second.low)


def test_random_is_no_anchor_before_it_has_played():
    tally = Tally.of(*np.array([[0, 1, 1, 0], [0, 1, 0, 1]]).T)
    fit = EloFit.of(["a", "b", "random"], tally, RatingConfig())
    assert (fit.names, fit.anchors, fit.elos.sum()) == (["a", "b"], {}, pytest.approx(0))


def test_the_order_of_games_and_seats_is_irrelevant():
    games = match("a", "b", 6, 2, 2) + match("b", "c", 7, 1, 2) + match("c", "a", 1, 1, 3)
    turned = [(second, first, 1 - score) for first, second, score in reversed(games)]
    for one, other in zip(rate(games).players, rate(turned).players, strict=True):
        assert (one.name, one.wins) == (other.name, other.wins)
        assert (one.elo, one.low) == pytest.approx((other.elo, other.low))


def test_an_unbalanced_schedule_recovers_the_true_strengths():
    truth = {"random": 0, "b": 150, "c": 400, "d": 450}
    schedule = [("random", "b", 20_000), ("b", "c", 1_000), ("c", "d", 30_000), ("b", "d", 100)]
    games = []
    for first, second, count in schedule:
        wins = round(count * expected(truth[first] - truth[second]))
        games += match(first, second, wins, 0, count - wins)
    assert {r.name: r.elo for r in rate(games).players} == pytest.approx(truth, abs=2)


def test_the_first_movers_advantage_is_kept_out_of_the_ratings():
    """The players are equally strong, but `a` mostly moves first."""
    games = match("a", "random", 6400, 0, 3600) + match("random", "a", 640, 0, 360)
    plain, fitted = rate(games), rate(games, first_mover=True)
    assert (plain.first_mover, plain["a"].low > 50) == (None, True)
    assert (fitted["a"].elo, fitted.first_mover.elo) == pytest.approx((0, 100), abs=0.5)
    unswapped = rate(games[:10_000], first_mover=True, prior=0)
    assert unswapped["a"].low < 0 < 100 < unswapped.first_mover.high


def test_the_likelihood_of_superiority_is_over_the_next_in_rank():
    standings = rate(match("a", "b", 220, 600, 180) + match("b", "c", 50, 0, 10), prior=0)
    textbook = (1 + math.erf(40 / math.sqrt(2 * 400))) / 2
    assert [player.los for player in standings.players] == pytest.approx(
        [textbook, 1, None], abs=1e-3
    )


def test_a_perfect_score_is_finite_and_said_in_words():
    standings = rate(match("a", "random", 100, 0, 0))
    assert 400 < standings["a"].low < standings["a"].elo < standings["a"].high < 2000
    assert "a won every game" in standings.notes[0]
    without = rate(match("a", "random", 100, 0, 0), prior=0)
    assert (without.players, without.connected) == (standings.players, False)
    assert "no prior" in without.notes[0]


def test_sets_that_only_won_or_lost_against_each_other_are_flagged_unless_anchored():
    games = match("a", "b", 2, 1, 1) + match("c", "d", 2, 1, 1) + match("b", "c", 5, 0, 0)
    assert "won every game: (a and b), (c and d)" in rate(games).notes[0]
    anchored = rate(games, anchors={"a": 500, "d": 0}, prior=0)
    assert (anchored.connected, anchored.notes) == (True, [])


def test_an_unbeaten_player_that_is_not_first_is_explained():
    games = match("safe", "bold", 1, 9, 0) + match("safe", "weak", 3, 7, 0)
    standings = rate(games + match("bold", "weak", 10, 0, 0))
    assert standings.players[0].name == "bold"
    assert standings.notes[0].startswith("safe never lost")


def test_nothing_but_draws_still_leaves_uncertainty():
    assert 2 < rate(match("a", "random", 0, 100, 0))["a"].high < 20


def test_groups_that_never_met_are_flagged():
    standings = rate(match("a", "b", 9, 0, 1) + match("c", "random", 2, 0, 1))
    assert "not connected. These groups never met: (a and b), (c and random)" in standings.notes[0]
    assert (standings.connected, standings["a"].los, standings["a"].nash_average) == (
        False,
        None,
        None,
    )


@given(
    st.lists(
        st.tuples(st.permutations("abcdef"), *[st.sampled_from([0, 0, 1, 500])] * 3), max_size=9
    ),
    st.sampled_from([None, {"a": -3000, "b": 3000}]),
    st.sampled_from([0, 0.001, 1]),
    st.booleans(),
)
def test_any_results_give_finite_ratings(matches, anchors, prior, first_mover):
    games = [game for names, *counts in matches for game in match(*names[:2], *counts)]
    standings = rate([*games, ("a", "b", 1)], anchors=anchors, prior=prior, first_mover=first_mover)
    for rating in standings.players:
        assert -math.inf < rating.low <= rating.elo <= rating.high < math.inf


@pytest.mark.parametrize(
    ("games", "options", "message"),
    [
        ([], {}, "no games"),
        ([("a", "b", 2)], {}, "1, 0.5 or 0"),
        ([("a", "a", 1)], {}, "plays itself"),
        ([("alpha", "b", 1)], {"anchors": {"alpah": 0}}, "Did you mean 'alpha'"),
        ([("a", "b", 1)], {"anchors": {"a": math.nan}}, "needs a rating"),
        ([("a", "b", 1)], {"prior": -1}, "0, or from"),
        ([("a", "b", 1)], {"anchors": {"a": 0, "b": 9000}}, "8,000 Elo apart"),
    ],
)
def test_bad_input_is_explained(games, options, message):
    with pytest.raises(InputError, match=message):
        rate(games, **options)


def test_an_anchor_splits_at_its_last_equals_sign():
    assert read_anchors(["run,sample=true=-12.5"]) == {"run,sample=true": -12.5}
    for bad in (["1500"], ["a=strong"], ["a=1", "a=2"]):
        with pytest.raises(InputError):
            read_anchors(bad)


def test_every_anchor_binds_the_fit():
    games = match("a", "b", 5, 0, 5) + match("b", "c", 5, 0, 5)
    standings = rate(games, anchors={"a": 1200, "c": 1000})
    assert standings["b"].elo == pytest.approx(1100, abs=0.1)
    assert [(standings[name].low, standings[name].high) for name in "ac"] == [
        (1200, 1200),
        (1000, 1000),
    ]


@pytest.mark.parametrize("first_mover", [False, True])
def test_the_methods_for_a_large_field_give_the_same_ratings(first_mover, monkeypatch, caplog):
    random = np.random.default_rng(0)
    games = [(*map(str, random.permutation(40)[:2]), random.integers(3) / 2) for _ in range(400)]
    dense = rate(games, first_mover=first_mover)
    assert not caplog.text
    monkeypatch.setattr(linalg, "MAX_CHOLESKY_ROWS", 0)
    monkeypatch.setattr(linalg, "MAX_SPARSE_DENSITY", 2)
    monkeypatch.setattr("sparring.league.ratings.scale.MAX_QUICK_PLAYERS", 39)
    for one, other in zip(dense.players, rate(games, first_mover=first_mover).players, strict=True):
        assert (one.elo, one.low, one.los) == pytest.approx((other.elo, other.low, other.los))
    assert "Fitting the ratings of 40 players" in caplog.text
