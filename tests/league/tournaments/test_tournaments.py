"""Round robins: their games, their reproducibility, and resuming them."""

import dataclasses
import shutil
from collections import Counter

import numpy as np
import pytest

from sparring.envs import InputError
from sparring.league import tournament
from sparring.league.store.folders import lock_folder
from sparring.players.snapshots.runs import RunIndex
from support.positions import batch_after
from support.runs import stored_games, untrained

FIELD = ["random", "mcts:20", "table"]


def play(out, players=FIELD, **options):
    return tournament("forest", players, **{"games": 250, "workers": 0, "out": out, **options})


def stop_after(games):
    def on_progress(played, total, sprt):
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
    for *_, score, ending, _, moves in stored_games(result.folder):
        batch = batch_after("forest", np.frombuffer(moves, "<u2").tolist())
        assert (batch.over[0], batch.scores[0], batch.ending(0)) == (True, score, ending)


def test_ray_workers_play_the_same_games(result, local_ray, tmp_path):
    assert stored_games(play(tmp_path, workers=2).folder) == stored_games(result.folder)


def test_another_seed_plays_other_games(result, tmp_path):
    assert not set(stored_games(play(tmp_path, seed=1).folder)) & set(stored_games(result.folder))


def test_a_resumed_tournament_records_each_game_once(result, tmp_path):
    with pytest.raises(KeyboardInterrupt, match=f"Add --out {tmp_path} --resume"):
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
        ({"games": 2.5}, "from 1 to"),
        ({"out": "~no-such-user/out"}, "Cannot use the path"),
        ({"seed": -1}, "seed must be"),
        ({"workers": -1}, "workers must be"),
        ({"anchors": {"tabel": 1}}, "Did you mean 'table'"),
        ({"resume": True}, "no tournament to resume"),
    ],
)
def test_a_mistake_is_explained_and_leaves_nothing(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        play(**{"out": tmp_path / "out", **options})
    assert not (tmp_path / "out").exists()


def test_a_folder_with_other_files_or_another_writer_is_left_alone(tmp_path):
    (tmp_path / ".thesis.partial").write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        play(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    with lock_folder(tmp_path / "busy"), pytest.raises(InputError, match="Another process"):
        play(tmp_path / "busy")


def test_a_replaced_snapshot_does_not_finish_anothers_games(tmp_path):
    path = tmp_path / "net.safetensors"
    untrained(seed=0).write(path)
    with pytest.raises(KeyboardInterrupt):
        play(tmp_path / "out", [path, "random"], on_progress=stop_after(100))
    untrained(seed=1).write(path)
    shutil.copytree(tmp_path / "out", tmp_path / "old", ignore=lambda *_: ["snapshots"])
    with pytest.raises(InputError, match="other weights"):  # as release 0.1 kept no copy
        play(tmp_path / "old", [path, "random"], resume=True)
    resumed = play(tmp_path / "out", [path, "random"], resume=True)
    untrained(seed=0).write(path)
    assert resumed.players == play(tmp_path / "whole", [path, "random"]).players


@pytest.mark.parametrize("games", [1e1, np.int64(10)])
def test_a_count_may_be_any_whole_number(games, tmp_path):
    assert play(tmp_path, FIELD[:2], games=games).games == 10


@pytest.mark.parametrize("game", ["forest", "betting", "chess:max_plies=30", "2048", "tetris"])
def test_every_game_has_tournaments_that_workers_do_not_change(game, local_ray, tmp_path):
    here, there = (
        tournament(game, ["random", "mcts:4"], games=6, out=tmp_path / str(count), workers=count)
        for count in (0, 2)
    )
    assert here.players == there.players
    assert [player.games for player in here.players] == [6, 6]


def test_two_games_repeated_are_pointed_out(tmp_path):
    untrained("betting").write(tmp_path / "net.safetensors")
    field = [f"{tmp_path}/net.safetensors,name={name}" for name in "ab"]
    result = tournament("betting", field, out=tmp_path / "out", workers=0)
    assert result.distinct_games == 2
    assert "a and b only repeated the same 2 games in 100" in result.notes[-1]


def test_a_game_that_starts_finished_is_recorded(tmp_path):
    mate = "chess:fen=7k/6Q1/6K1/8/8/8/8/8 b - -"
    result = tournament(mate, ["random", "mcts:2"], games=4, out=tmp_path, workers=0)
    assert (result["random"].wins, result["random"].losses) == (2, 2)


def test_a_resume_fills_the_gaps_that_workers_left(result, tmp_path, monkeypatch):
    def backwards(function, jobs, inputs, *_):
        for job, needed in reversed(list(jobs)):
            yield job, function(job, *(inputs[index] for index in needed))

    with monkeypatch.context() as patch:
        patch.setattr("sparring.league.matches.scheduler.run_tasks", backwards)
        with pytest.raises(KeyboardInterrupt):
            play(tmp_path, on_progress=stop_after(400))
    assert min(game[2] for game in stored_games(tmp_path)) > 0
    play(tmp_path, resume=True)
    assert stored_games(tmp_path) == stored_games(result.folder)
