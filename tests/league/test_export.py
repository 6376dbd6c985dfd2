"""Tests of a store's exports, and of what a tournament logs to MLflow."""

import csv
import json
import shutil
import subprocess

import chess.pgn
import numpy as np
import pytest
from mlflow import MlflowClient

from sparring.envs import make
from sparring.infra.tracking.client import tracking_uri
from sparring.league import rate, tournament
from sparring.league.tournaments import launch
from support.runs import stored_games

NAMES = ['=cmd|"/c calc"!A1', 'back\\slash "]" {é}']


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    field = [f"random,name={NAMES[0]}", f"mcts:3,name={NAMES[1]}"]
    return tournament("chess", field, games=20, workers=0, out=folder / "out", home=folder)


@pytest.mark.parametrize("name", ["games.csv", "games.pgn"])
def test_an_export_rates_to_the_same_standings(result, name):
    assert rate(result.folder / name).players == result.players


def test_pgn_replays_to_its_results(result):
    with (result.folder / "games.pgn").open() as file:
        games = list(iter(lambda: chess.pgn.read_game(file), None))
    assert len(games) == 20
    for game in games:
        board = game.end().board()
        assert (game.errors, board.ply()) == ([], int(game.headers["PlyCount"]))
        assert board.is_checkmate() == (game.end().comments == ["checkmate"])
        assert game.headers["Result"] == (board.result() if board.is_checkmate() else "1/2-1/2")


@pytest.mark.skipif(not shutil.which("/usr/games/pgn-extract"), reason="it is not installed")
def test_pgn_extract_has_no_complaint(result):
    command = ["/usr/games/pgn-extract", "--quiet", result.folder / "games.pgn"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (done.stderr, done.stdout.count("[Event ")) == ("", 20)


@pytest.mark.parametrize("name", ["games.csv", "standings.csv"])
def test_no_cell_starts_a_formula(result, name):
    with (result.folder / name).open(encoding="utf-8-sig") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert {f"'{NAMES[0]}", NAMES[1]} <= cells
    assert NAMES[0] not in cells


def test_json_has_the_standings_and_every_game(result):
    content = json.loads((result.folder / "results.json").read_text())
    assert (content["format"], content["version"], content["game"]) == ("export", 1, "chess")
    assert content["players"] == [vars(player) for player in result.players]
    assert content["records"][1]["players"] == NAMES[::-1]
    moves = sum(len(record["moves"]) for record in content["records"])
    assert 2 * moves == sum(len(game[-1]) for game in stored_games(result.folder))


@pytest.mark.parametrize("game", ["forest", "betting", "2048", "tetris"])
def test_a_record_plays_again_in_the_games_environment(game, tmp_path):
    env = make(game)
    field = ["random", "random,name=other"][: env.game.seats]
    tournament(game, field, games=4, out=tmp_path, workers=0)
    for record in json.loads((tmp_path / "results.json").read_text())["records"]:
        env.reset(seed=record["seed"])
        moves = record["moves"]
        if game == "betting":
            moves = [
                dict(zip(env.agents, pair, strict=True)) for pair in np.reshape(moves, (-1, 2))
            ]
        elif game == "tetris":
            moves = [divmod(move, 10)[::-1] for move in moves]
        for move in moves:
            env.step(move)
        assert (env.batch.over[0], env.batch.ending(0)) == (True, record["ending"])
        assert env.batch.scores[0] == record["score"]


def test_the_tournament_is_an_mlflow_run(result):
    client = MlflowClient(tracking_uri(result.folder.parent))
    run = client.get_run(result.mlflow_run_id)
    assert (run.info.run_name, run.info.status) == ("out", "FINISHED")
    assert (run.data.params["kind"], run.data.metrics["games"]) == ("tournament", 20)
    elos = sorted(value for key, value in run.data.metrics.items() if key.startswith("elo/"))
    assert elos == pytest.approx([player.elo for player in result.players][::-1])
    artifacts = {file.path for file in client.list_artifacts(result.mlflow_run_id)}
    assert artifacts == {"report.html", *(path.name for path in result.exports)}


def test_a_resume_goes_on_in_the_same_mlflow_run(tmp_path):
    options = {"out": tmp_path, "workers": 0}
    first = tournament("tetris", ["random"], games=2, **options)
    again = tournament("tetris", ["random"], games=4, resume=True, **options)
    assert again.mlflow_run_id == first.mlflow_run_id
    assert (tmp_path / "games.csv").read_text("utf-8-sig").startswith("player,score,round")


def test_a_broken_mlflow_or_too_many_moves_cost_only_a_note(tmp_path, monkeypatch):
    (tmp_path / "mlflow.db").write_text("not a database" * 100)
    monkeypatch.setattr(launch, "MAX_EXPORTED_MOVES", 10)
    result = tournament("forest", ["random", "table"], workers=0, home=tmp_path)
    assert (result.games, result.exports, result.mlflow_run_id) == (100, [], None)
    assert f"sparring export {result.folder}" in result.notes[-2]
    assert "not logged" in result.notes[-1]
