"""Tests of the report's verdict, on results that were made up to mislead it."""

import re

import pytest

from sparring.league.analysis.summary import LeagueSummary
from sparring.league.report import write_report
from sparring.league.report.sections.sample_games import sample_games
from support.leagues import add_match, add_scores, made_up, record


def said(store):
    return LeagueSummary.of(store).standings.verdict


def field(folder, results, steps=(), names="abc", **settings):
    store = made_up(folder, "chess", names, steps, **settings)
    for match, counts in results.items():
        add_match(store, match, *counts)
    return store


@pytest.mark.parametrize(
    ("record", "opening"),
    [
        ((0, 92, 8), "b is the hardest to beat: it lost none of its 200 games."),
        ((0, 100, 0), "a has"),
    ],
)
def test_a_leader_that_did_not_beat_the_runner_up_is_not_called_the_strongest(
    tmp_path, record, opening
):
    text = said(field(tmp_path, {(0, 1): record, (0, 2): (98, 2, 0), (1, 2): (30, 70, 0)}))
    assert text.startswith(opening)
    assert "a has the highest rating, but is not ahead of b head to head." in text
    assert "Against b, a won {}, drew {}, lost {}.".format(*record) in text
    assert "strongest" not in text


def test_a_player_that_nobody_beats_comes_before_the_one_that_beats_the_weak_most(tmp_path):
    store = field(tmp_path, {(0, 1): (30, 0, 70), (0, 2): (100, 0, 0), (1, 2): (55, 0, 45)})
    assert said(store).startswith(
        "b is the hardest to beat: no player came out clearly ahead of it."
    )
    page = write_report(store).read_text()
    assert page.index("Hardest to beat") < page.index("Highest rating: a")


def test_a_player_that_never_lost_only_to_the_weak_is_not_the_hardest_to_beat(tmp_path):
    results = {(0, 1): (70, 0, 30), (1, 2): (90, 0, 10), (2, 3): (0, 30, 0), (0, 3): (0, 1, 0)}
    assert "hardest to beat" not in said(field(tmp_path, results, names="abcd"))


def test_in_a_cycle_nobody_is_the_hardest_to_beat(tmp_path):
    text = said(field(tmp_path, {(0, 1): (90, 0, 10), (1, 2): (80, 0, 20), (2, 0): (70, 0, 30)}))
    assert "hardest to beat" not in text
    assert "No one order tells the whole story" in text


def test_perfect_play_comes_first_although_it_loses_from_some_openings(tmp_path):
    store = made_up(tmp_path, "betting", ["a", "table", "c"])
    for match, counts in {(0, 1): (50, 0, 50), (0, 2): (99, 0, 1), (1, 2): (60, 0, 40)}.items():
        add_match(store, match, *counts)
    for player, value in enumerate([0.7, 0.0, 0.9]):
        store.add_measures(player, {"exploitability": value})
    assert said(store).startswith("table is the hardest to beat: it plays perfectly.")
    assert "strongest" not in said(store)


def test_a_run_is_judged_by_its_exact_measure_before_its_rating(tmp_path):
    store = made_up(tmp_path / "r", "betting", ["random"], steps=[0, 5])
    for match, counts in {(1, 0): (50, 0, 50), (2, 0): (95, 0, 5), (2, 1): (95, 0, 5)}.items():
        add_match(store, match, *counts)
    for player, value in enumerate([0.877, 0.87, 1.0]):
        store.add_measures(player, {"exploitability": value})
    assert said(store).startswith(
        "Training took the policy further from perfect play: its exploitability rose from 0.870 to"
    )


def test_nor_is_one_that_lost_to_a_player_further_down(tmp_path):
    text = said(field(tmp_path, {(0, 1): (90, 10, 0), (0, 2): (4, 0, 6), (1, 2): (90, 0, 10)}))
    assert text.startswith("a has the highest rating, but is not ahead of c head to head.")
    assert "Against c, a won 4, drew 0, lost 6." in text


def test_level_ratings_are_not_too_close_to_call_where_the_pair_settled_it(tmp_path):
    text = said(field(tmp_path, {(0, 1): (14, 86, 0), (0, 2): (60, 0, 40), (1, 2): (72, 0, 28)}))
    assert text.startswith("a has the highest rating. By rating, it leads b by")
    assert re.search(r"interval: -\d+ to \d+\)\. Against b, a won 14, drew 86, lost 0\.", text)


def test_a_clear_leader_gets_its_real_record_or_is_said_to_have_none(tmp_path):
    text = said(field(tmp_path / "met", {(0, 1): (70, 20, 10)}, names="ab"))
    assert re.fullmatch(r"a is the strongest, .*\. Against b, a won 70, drew 20, lost 10\.", text)
    text = said(field(tmp_path / "apart", {(0, 2): (95, 0, 5), (1, 2): (60, 0, 40)}))
    assert text.endswith("a and b did not meet.")


def test_a_snapshot_is_not_put_above_a_fixed_player_that_beat_it(tmp_path):
    results = {(0, 1): (60, 40, 0), (2, 0): (0, 50, 50), (2, 1): (50, 0, 50)}
    results |= {(3, 0): (0, 94, 6), (3, 1): (100, 0, 0), (3, 2): (100, 0, 0)}
    store = field(tmp_path / "r", results, steps=[0, 5, 9], names=["wall", "random"])
    assert LeagueSummary.of(store).standings.players[0].name == "r@5"
    text = said(store)
    assert "is rated above random. Against wall, r@5 won 0, drew 94, lost 6, which" in text
    assert text.endswith("the newer snapshots, up to r@9, are not rated.")


def test_training_is_not_praised_when_the_first_snapshot_beats_the_latest(tmp_path):
    results = {(1, 0): (50, 0, 50), (2, 0): (100, 0, 0), (2, 1): (8, 0, 12)}
    text = said(field(tmp_path / "r", results, steps=[0, 5], names=["random"]))
    assert text.startswith("The games disagree on whether training made the policy stronger.")
    assert "Against r@0, r@5 won 8, drew 0, lost 12." in text


def test_forfeits_and_games_left_out_are_part_of_the_verdict(tmp_path):
    store = field(tmp_path, {(0, 1): (6, 0, 0)}, names="ab", games=10, failures={"boom": 3})
    store.add_games((0, 1), [record(8, 1, "player error: x")])
    assert said(store).startswith("a is the strongest")
    assert said(store).endswith("1 of the 7 games. This leaves out the games that failed: 3.")


def test_a_stopped_tournament_says_so_above_the_verdict(tmp_path):
    store = made_up(tmp_path, "2048", "abc", games=4)
    add_scores(store, 0, {0: 50, 1: 61, 2: 70})
    add_scores(store, 1, {0: 10, 1: 20, 2: 30})
    html = " ".join(write_report(store).read_text().split())
    assert re.search('has 6 of its 12 games.</p> <p id="verdict"><strong>So far: a is', html)
    assert "No games of c are recorded." in html


def test_a_higher_mean_from_other_seeds_wins_nothing(tmp_path):
    store = made_up(tmp_path, "2048", "ab")
    add_scores(store, 0, {0: 10, 1: 21, 2: 30, 3: 900})
    add_scores(store, 1, {0: 20, 1: 30, 2: 41})
    assert said(store).startswith("a has the highest mean score, but is not ahead of b")
    assert said(store).endswith("Seed by seed against b, a won 0, drew 0, lost 3.")
    assert "Not everyone played the same seeds" in write_report(store).read_text()


@pytest.mark.parametrize("names", ["a", "ab"])
def test_one_game_has_no_interval(tmp_path, names):
    store = made_up(tmp_path, "2048", names)
    for player in range(len(names)):
        add_scores(store, player, {0: 700 - player})
    html = write_report(store).read_text()
    assert not re.search(r"\binf\b|±|700 to 700|Won", html)
    assert html.count(">no interval<") == len(names)
    wanted = "a scores 700 points (no interval)" if names == "a" else "There are too few games"
    assert said(store).startswith(wanted)


def test_the_best_and_worst_games_are_those_of_all_that_were_played(tmp_path):
    store = made_up(tmp_path, "2048", "a")
    add_scores(store, 0, {n: 1000 + n for n in range(1, 300)} | {310: 3, 305: 5000})
    titles = [
        game["title"].rpartition(",")[0]
        for game in sample_games(store, LeagueSummary.of(store), "a")
    ]
    assert titles == [
        "Best of 301: score 5,000",
        "Median of 301: score 1,150",
        "Worst of 301: score 3",
    ]
