import dataclasses
from collections import Counter

import numpy as np
import pytest

from sparring.envs import InputError
from sparring.league import tournament
from sparring.league.evaluation import evaluate
from sparring.league.folders import sole_writer
from sparring.players import load
from sparring.players.runs import RunIndex
from support.positions import after
from support.runs import stored_games, untrained

FIELD = ["random", "mcts:20", "table"]


def play(out, players=FIELD, **options):
    return tournament("forest", players, **{"games": 250, "workers": 0, "out": out, **options})


def stop_after(games):
    def on_progress(played, total):
        if played >= games:
            raise KeyboardInterrupt

    return on_progress


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return play(tmp_path_factory.mktemp("tournament"))


def test_the_standings_follow_strength(result):
    assert [player.name for player in result.players] == ["table", "mcts:20", "random"]
    assert (result.games, result["table"].losses, result["random"].elo) == (750, 0, 0)
    assert result["mcts:20"].low > 0


def test_each_round_is_one_opening_with_the_seats_swapped(result):
    games = {tuple(game[:3]): game for game in stored_games(result.folder)}
    assert set(Counter(key[:2] for key in games).values()) == {125}
    for (first, second, number), game in games.items():
        assert games[second, first, number][-1][:4] == game[-1][:4]


def test_a_stored_game_replays_to_its_result(result):
    for *_, score, ending, moves in stored_games(result.folder):
        batch = after("forest", np.frombuffer(moves, "<u2").tolist())
        assert (batch.over[0], batch.scores[0], batch.ending(0)) == (True, score, ending)


def test_ray_workers_play_the_same_games(result, local_ray, tmp_path):
    assert stored_games(play(tmp_path, workers=2).folder) == stored_games(result.folder)


def test_another_seed_plays_other_games(result, tmp_path):
    assert not set(stored_games(play(tmp_path, seed=1).folder)) & set(stored_games(result.folder))


def test_a_resumed_tournament_records_each_game_once(result, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        play(tmp_path, on_progress=stop_after(400))
    assert len(stored_games(tmp_path)) == 400
    with pytest.raises(InputError, match="Add --resume"):
        play(tmp_path)
    with pytest.raises(InputError, match="began with seed 0, not 5"):
        play(tmp_path, resume=True, seed=5)
    assert play(tmp_path, resume=True).players == result.players
    assert stored_games(tmp_path) == stored_games(result.folder)


def test_a_run_that_trains_on_does_not_change_its_entrant(home, tmp_path):
    options = {"players": ["short", "random"], "home": home}
    whole = play(tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        play(tmp_path / "cut", on_progress=stop_after(100), **options)
    dataclasses.replace(RunIndex.read(home / "short"), latest=0).write(home / "short")
    assert play(tmp_path / "cut", resume=True, **options).players == whole.players


def test_deterministic_players_do_not_repeat_two_games(tmp_path):
    paths = [tmp_path / f"{seed}.safetensors" for seed in (0, 1)]
    for seed, path in enumerate(paths):
        untrained(seed=seed).write(path)
    result = play(tmp_path / "out", paths, games=100)
    assert result.distinct_games == len({(*g[:2], g[-1]) for g in stored_games(result.folder)})
    assert result.distinct_games > 80


def test_an_odd_number_of_games_is_played_exactly(tmp_path):
    assert play(tmp_path, FIELD[:2], games=101).games == 101


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"players": ["random"]}, "from 2 to"),
        ({"players": ["random", "random"]}, "entered twice"),
        ({"games": 0}, "from 1 to"),
        ({"games": 10**12}, "from 1 to"),
        ({"seed": -1}, "seed must be"),
        ({"workers": -1}, "workers must be"),
        ({"anchors": {"tabel": 1}}, "Did you mean 'table'"),
        ({"resume": True}, "no tournament to resume"),
    ],
)
def test_a_mistake_is_explained_and_leaves_nothing(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        play(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_folder_with_other_files_or_another_writer_is_left_alone(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        play(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    with sole_writer(tmp_path / "busy"), pytest.raises(InputError, match="Another process"):
        play(tmp_path / "busy")


def test_evaluation_counts_both_seats_from_the_players_side():
    figures = evaluate(load("table", "forest"), games=250)
    assert figures["loss_rate_vs_random"] == 0
    assert figures["win_rate_vs_random"] == pytest.approx(0.84, abs=0.07)
    assert figures["optimal_move_rate"] == pytest.approx(1)
