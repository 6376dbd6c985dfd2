"""Single-player standings, and `evaluate`."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from scipy import stats

from sparring.league import tournament
from sparring.league.evaluation import evaluate
from sparring.league.ratings.scores import score_standings
from sparring.players import load


def test_means_intervals_and_wins_on_each_seed():
    scores = np.array([[1, 5, 9, 2], [4, 5, 3, np.nan], [np.nan] * 4])
    standings = score_standings(["a", "b", "absent"], scores)
    a, b = standings.players
    expected = stats.ttest_1samp(scores[0], 0).confidence_interval()
    assert (a.mean_score, a.low, a.high) == pytest.approx((4.25, *expected))
    assert (a.games, a.wins, a.draws, a.losses) == (4, 1, 1, 1)
    assert (b.games, b.mean_score, standings.games) == (3, 4, 7)


def test_one_game_is_said_to_give_no_interval():
    standings = score_standings(["a"], np.array([[3.0]]))
    assert (standings["a"].low, standings["a"].high) == (3, 3)
    assert "no interval" in standings.notes[0]


def test_a_score_that_never_varied_is_said_to_leave_doubt():
    standings = score_standings(["a", "b"], np.array([[0.1] * 30, np.arange(30)]))
    assert (standings["a"].low, standings["a"].mean_score, standings["a"].high) == (0.1, 0.1, 0.1)
    (note,) = standings.notes
    assert "score of a never varied" in note
    assert "Up to 9.5% of further games" in note  # (1 - 0.095) ** 30 is 5%


def test_everyone_gets_the_same_seeds_and_a_resume_repeats_none(tmp_path):
    def interrupt(played, total, sprt):
        if played:
            raise KeyboardInterrupt

    field, options = (
        ["dellacherie", "dellacherie,name=twin", "random"],
        {"games": 120, "workers": 0},
    )
    with pytest.raises(KeyboardInterrupt):
        tournament("tetris:time_limit=30", field, out=tmp_path, on_progress=interrupt, **options)
    result = tournament("tetris:time_limit=30", field, out=tmp_path, resume=True, **options)
    assert result["twin"].mean_score == result["dellacherie"].mean_score > result["random"].high
    assert result["twin"].wins + result["twin"].draws + result["twin"].losses == 2 * 120
    with closing(sqlite3.connect(tmp_path / "league.db")) as db:
        seeds = db.execute("SELECT count(*) FROM games GROUP BY seed").fetchall()
    assert seeds == [(3,)] * 120


def test_evaluation_counts_both_seats_from_the_players_side():
    metrics = evaluate(load("table", "forest"), games=250)
    assert metrics["loss_rate_vs_random"] == 0
    assert metrics["win_rate_vs_random"] == pytest.approx(0.84, abs=0.07)
    assert metrics["score_vs_random"] == pytest.approx((1 + metrics["win_rate_vs_random"]) / 2)
    assert metrics["optimal_move_rate"] == pytest.approx(1)


def test_evaluating_a_betting_player():
    metrics = evaluate(load("random", "betting"), games=1000)
    assert metrics["exploitability"] == pytest.approx(0.877195, abs=1e-6)
    assert metrics["win_rate_vs_random_split"] < metrics["loss_rate_vs_random_split"]


def test_evaluating_a_single_player(local_ray):
    tetris = evaluate(load("dellacherie", "tetris"), games=20)
    assert 40 * tetris["mean_lines"] <= tetris["mean_score"] < tetris["high"]
    assert tetris["mean_lines"] > 100
    tiles = evaluate(load("random", "2048"), games=250)
    assert tiles == evaluate(load("random", "2048"), games=250, workers=2)
    assert max(tiles["max_tile"], key=tiles["max_tile"].get) in (64, 128)
