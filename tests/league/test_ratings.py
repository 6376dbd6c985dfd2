import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring.envs import InputError
from sparring.league import rate
from sparring.league.elo import Tally
from sparring.league.ratings import read_anchors, standings


def match(first, second, wins, draws, losses):
    return [(first, second, score) for score in [1] * wins + [0.5] * draws + [0] * losses]


def expected(gap):
    return 1 / (1 + 10 ** (-gap / 400))


def test_one_match_has_the_textbook_rating_and_interval():
    a = rate(match("a", "random", 750, 0, 250), prior=0)["a"]
    assert a.elo == pytest.approx(400 * math.log10(3))
    assert a.high - a.elo == pytest.approx(1.96 * 400 / math.log(10) / math.sqrt(187.5), rel=1e-3)
    assert (a.games, a.wins, a.draws, a.losses) == (1000, 750, 0, 250)


def test_the_scale_is_anchored_by_choice_then_by_random_then_by_the_mean():
    games = match("a", "b", 6, 2, 2) + match("b", "random", 7, 1, 2)
    assert rate(games)["random"].elo == 0
    anchored = rate(games, anchors={"a": 1850.1, "random": 333.3})
    assert (anchored["a"].elo, anchored["a"].low, anchored["random"].elo) == (1850.1, 1850.1, 333.3)
    first, second = rate(games[:10]).players
    assert first.elo == pytest.approx(-second.elo)
    assert first.high - first.low == pytest.approx(second.high - second.low)


def test_random_is_no_anchor_before_it_has_played():
    tally = Tally.of(*np.array([[0, 1, 1, 0], [0, 1, 0, 1]]).T)
    table = standings(["a", "b", "random"], tally)
    assert (table.anchors, table["a"].elo) == ({}, pytest.approx(-table["b"].elo))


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


@pytest.mark.parametrize(("drawish", "lopsided_openings"), [(0, 0), (0.8, 0), (0, 0.7)])
def test_intervals_cover_the_truth_95_times_in_100(drawish, lopsided_openings):
    random, truth = np.random.default_rng(0), np.array([0, 20, 40, 60])
    pairs = np.repeat(list(itertools.permutations(range(4), 2)), 40, axis=0)
    first, second, rounds = *pairs.T, np.tile(np.arange(40), 12)
    covered = []
    for _ in range(400):
        # Some games are drawn, or won by seat 0 in both games of a round, whoever plays them.
        # The rest make up the expected score.
        settled = drawish + lopsided_openings
        chance = (expected(truth[first] - truth[second]) - settled / 2) / (1 - settled)
        results = np.where(random.random(len(first)) < chance, 1, -1)
        opening = random.random((4, 4, 40))[pairs.min(axis=1), pairs.max(axis=1), rounds]
        results[opening < lopsided_openings] = 1
        results[random.random(len(first)) < drawish] = 0
        table = standings(["random", "1", "2", "3"], Tally.of(first, second, results, rounds))
        covered += [table[str(i)].low <= truth[i] <= table[str(i)].high for i in (1, 2)]
    assert 0.92 <= np.mean(covered) <= 0.98


def test_a_perfect_score_is_finite_and_said_in_words():
    table = rate(match("a", "random", 100, 0, 0))
    assert 400 < table["a"].low < table["a"].elo < table["a"].high < 2000
    assert "a won every game" in table.notes[0]
    with pytest.raises(InputError, match="infinite"):
        rate(match("a", "b", 100, 0, 0), prior=0)


def test_an_unbeaten_player_that_is_not_first_is_explained():
    games = match("safe", "bold", 1, 9, 0) + match("safe", "weak", 3, 7, 0)
    table = rate(games + match("bold", "weak", 10, 0, 0))
    assert table.players[0].name == "bold"
    assert table.notes[0].startswith("safe never lost")


def test_nothing_but_draws_still_leaves_doubt():
    assert 2 < rate(match("a", "random", 0, 100, 0))["a"].high < 20


def test_groups_that_never_met_are_flagged():
    assert "never met" in rate(match("a", "b", 2, 0, 1) + match("c", "random", 2, 0, 1)).notes[0]


@given(
    st.lists(
        st.tuples(st.permutations("abcdef"), *[st.sampled_from([0, 0, 1, 500])] * 3), max_size=9
    ),
    st.sampled_from([None, {"a": -3000, "b": 3000}]),
)
def test_any_results_give_finite_ratings(matches, anchors):
    games = [game for names, *counts in matches for game in match(*names[:2], *counts)]
    for rating in rate([*games, ("a", "b", 1)], anchors=anchors).players:
        assert -math.inf < rating.low <= rating.elo <= rating.high < math.inf


@pytest.mark.parametrize(
    ("games", "options", "message"),
    [
        ([], {}, "no games"),
        ([("a", "b", 2)], {}, "1, 0.5 or 0"),
        ([("a", "a", 1)], {}, "plays itself"),
        ([("alpha", "b", 1)], {"anchors": {"alpah": 0}}, "Did you mean 'alpha'"),
        ([("a", "b", 1)], {"anchors": {"a": math.nan}}, "needs a rating"),
        ([("a", "b", 1)], {"prior": -1}, "0 or more"),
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
