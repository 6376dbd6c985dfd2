"""Tests of the command line: its output, exit statuses and imports."""

import importlib.metadata
import json
import os
import re
import signal
import socket
import subprocess
import sys
import urllib.request

import pytest

from sparring import cli
from sparring.trainers.run.checkpoint import Checkpoint
from support.engine import install
from support.runs import SHORT_WORDS, SPARRING, python

MORE = {"los", "nash_average", "nash_share", "mean_return", "return_low", "return_high"}


@pytest.fixture
def sparring(monkeypatch, capsys, tmp_path):
    """Return a function that runs a command in this process, for its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["sparring", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


def loaded_by(*words, cwd):
    code = """
import atexit, sys
atexit.register(lambda: print(*sys.modules))
from sparring.cli import main
try:
    main()
except SystemExit:
    pass
"""
    return set(python(code, *words, cwd=cwd).split())


def test_help_imports_nothing_heavy(tmp_path):
    assert not {"numpy", "numba", "pydantic", "torch", "ray"} & loaded_by("--help", cwd=tmp_path)


@pytest.mark.parametrize(
    "words",
    [
        "train forest ppo.entrpy=1",
        "tournament forest table randon",
        "tournament forest table random --workers 0 --games 2",
        "evaluate forest random --games 2",
    ],
)
def test_these_never_import_ray(words, tmp_path):
    assert not {"torch", "ray"} & loaded_by(*words.split(), cwd=tmp_path)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train forets", "Did you mean 'forest'"),
        ("train missing.yaml", "no config file"),
        ("train forest game=forst", "Did you mean 'forest'"),
        ("train forest --time soon", "such as 90s"),
        ("train forest --resume", "no run to resume"),
        ("train forest --resum", "--resume"),
        ("trian", "Did you mean 'train'? See --help."),
        ("list games", "(games). See --help."),
        ("train chess-nnue game=forest", "nnue is for standard chess"),
        ("train forest ppo.entropy={0:0.1}", "a space after each colon"),
        ("tournament forest champion, sims=4 random", "the space after it"),
        ("evaluate chess python3", "Did you mean 'uci:python3'"),
        ("tournament forest", "Missing argument"),
        ("tournament forest table random --games many", "--games"),
        ("tournament forest table random --anchor table", "NAME=ELO"),
        ("evaluate forest tabel", "Did you mean 'table'"),
        ("evaluate forest table --games 0", "from 1 to"),
        ("tournament 2048 random --anchor random=5", "mean score"),
        ("tournament chess table random", "no table"),
        ("evaluate forest dellacherie", "only tetris"),
        ("solve betting:chips=500", "too large"),
        ("train ppo", "add game="),
        ("train ppo game=gymnasium:Pendulum-v1", "must be Discrete"),
        ("train ppo game=gymnasium:CartPol-v1", "Did you mean 'CartPole-v1'"),
        ("solve frest", "Did you mean 'forest'"),
        ("report nothing", "Unknown run"),
        ("export nothing", "Unknown run"),
        ("rate missing.pgn", "Cannot read"),
        ("rate .", "Is a directory"),
        ("rate any.csv --prior -1", "virtual draws"),
        ("tournament forest table random --sprt 5", "ELO0,ELO1"),
        ("train forest --seeds 0", "--seeds must be"),
        ("ui", "no experiments yet"),
        ("submit evaluate forest random", "Unknown command to submit"),
        ("submit train forest --resum", "--resume"),
        ("submit train forest ppo.entrpy=1", "Did you mean 'ppo.entropy'"),
        ("submit train forest --run-id ../up", "cannot be a run id"),
        ("submit train forest --ship nothing", "to ship"),
        ("submit tournament forest mine.py:make random", "There is no file"),
        ("submit tournament forest table random --resume", "needs --out"),
        ("jobs list --address ray://127.0.0.1:1", "not a dashboard's address"),
    ],
)
def test_a_mistake_gets_two_lines_at_most_and_status_2(sparring, words, message, tmp_path):
    status, out, err = sparring(*words.split())
    assert (status, out) == (2, "")
    assert message in err
    assert len(err.splitlines()) <= 2
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("words", ["submit train forest", "jobs list", "fetch forest"])
def test_a_cluster_that_does_not_answer_is_named(sparring, words, tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        status, _, err = sparring(*words.split(), "--address", address)
    assert (status, f"No Ray cluster answers at http://{address}" in err) == (2, True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("given", [None, "7"])
def test_torchs_threads_spin_only_briefly_unless_the_user_says(sparring, monkeypatch, given):
    monkeypatch.setattr(os, "environ", {"GOMP_SPINCOUNT": given} if given else {})
    sparring("--version")
    assert os.environ["GOMP_SPINCOUNT"] == (given or "2000")


def test_version(sparring):
    assert sparring("--version") == (0, f"sparring {importlib.metadata.version('sparring')}\n", "")


def test_solve(sparring):
    metrics = json.loads(sparring("solve", "forest", "--json")[1])
    assert (metrics["states"], metrics["value"]) == (77_763, 0)
    assert metrics["seconds"] > 0


def test_evaluate_finds_a_run_in_the_home_of_the_environment(sparring, trained, home, monkeypatch):
    monkeypatch.setenv("SPARRING_HOME", str(home))
    metrics = json.loads(sparring("evaluate", "forest", "short", "--json")[1])
    assert metrics["optimal_move_rate"] == pytest.approx(trained.measures["optimal_move_rate"])


def test_tournament(sparring, tmp_path):
    name = "[bold]:smile:"
    words = ["tournament", "forest", "random", f"table,name={name}", "--workers", 0]
    result = json.loads(sparring(*words, "--anchor", f"{name}=1000", "--json")[1])
    best, worst = result["players"]
    assert (result["games"], best["name"], best["elo"], best["losses"]) == (100, name, 1000, 0)
    assert worst.keys() == {"name", "elo", "low", "high", "games", "wins", "draws", "losses"} | MORE
    assert name in sparring(*words)[1]
    assert len(list(tmp_path.glob("runs/tournament-*/report.html"))) == 2


def test_rate_and_export(sparring, tmp_path):
    words = ["forest", "mcts:9", "random", "--sprt", "-10,50", "--workers", 0, "--out", "match"]
    assert sparring("tournament", *words)[1].count("The SPRT accepted H1") == 1
    (tmp_path / "match" / "games.csv").unlink()
    assert "games.csv" in sparring("export", "match")[1]
    words = ["rate", "match/games.csv", "--anchor", "random=100", "--prior", 0, "--first-mover"]
    table = json.loads(sparring(*words, "--json")[1])
    assert (table["players"][1]["elo"], table["unfinished"], table["connected"]) == (100, 0, True)
    assert f"first is worth {table['first_mover']['elo']:.0f} Elo" in sparring(*words)[1]


def test_a_single_player_game_has_mean_scores_in_place_of_elo(sparring):
    words = ["tournament", "tetris", "random", "dellacherie", "--workers", 0, "--games", 4]
    best, worst = json.loads(sparring(*words, "--json")[1])["players"]
    assert best["low"] < best["mean_score"] < best["high"]
    assert ("elo" in best, best["wins"], worst["losses"]) == (False, 4, 4)
    assert "Mean score" in sparring(*words)[1]
    metrics = json.loads(sparring("evaluate", "2048", "random", "--games", 50, "--json")[1])
    assert sum(metrics["max_tile"].values()) == 50
    assert "128 x" in sparring("evaluate", "2048", "random")[1]


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_tournament_says_how_to_finish_it(number, tmp_path):
    command = [*SPARRING, "tournament", "forest", "mcts:300", "random", "--games", "1000000"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--workers", "1"], cwd=tmp_path, **pipes) as process:
        process.stderr.readline()
        process.stderr.readline()  # which comes once Ray is up
        process.send_signal(number)
        out, err = process.communicate(timeout=120)
    assert (process.returncode, out) == (130, "")
    (message,) = (line for line in err.splitlines() if not line.endswith(" games"))
    assert message.startswith("Stopped. The finished games are kept. Add --out")


def test_report_writes_the_same_page_again(sparring, trained, home):
    (home / "short" / "report.html").unlink()
    assert sparring("report", "short", "--home", home)[0] == 0
    assert (home / "short" / "report.html").read_text() == trained.report.read_text()


def test_list(sparring, trained, home):
    listed = json.loads(sparring("list", "--home", home, "--json")[1])
    assert "forest" in listed["games"].keys() & listed["configs"].keys()
    assert f"{trained.steps:,} steps" in listed["runs"]["short"]
    assert "mcts:N" in sparring("list")[1]


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 1])
def test_ctrl_c_saves_and_no_library_speaks(workers, tmp_path):
    words = [word for word in SHORT_WORDS if not word.startswith("steps=")]
    command = [*SPARRING, "train", "forest", *words, "--workers", str(workers), "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **pipes) as process:
        # On a busy machine, the start is slow enough for the command to say that it is at work.
        while (first := process.stderr.readline()).startswith("Still working after"):
            pass
        os.killpg(process.pid, signal.SIGINT)  # a terminal signals the whole group
        out, err = process.communicate(timeout=120)
    assert all(" steps/s  Elo " in line for line in (first + err).splitlines()), first + err
    result = json.loads(out)
    assert (process.returncode, result["run_id"], result["interrupted"]) == (130, "forest", True)
    assert result["steps"] == Checkpoint.read(tmp_path / "runs" / "forest").steps > 0
    assert {"steps_per_second", "snapshots", "report", "mlflow_run_id"} <= result.keys()


@pytest.mark.slow
def test_ui_serves_the_homes_runs(sparring, trained, home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "another --port" in sparring("ui", "--home", home, "--port", port)[2]
    url = f"http://127.0.0.1:{port}/api/2.0/mlflow/runs/get?run_id={trained.mlflow_run_id}"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    command = [*SPARRING, "ui", "--home", home, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert f"http://127.0.0.1:{port}/" in server.stdout.readline()
            assert json.load(direct.open(url))["run"]["info"]["run_name"] == "short"
        finally:
            server.terminate()
    socket.create_server(("127.0.0.1", port)).close()  # the server has let go of its port


def test_a_perfect_score_prints_only_numbers(sparring, tmp_path):
    engine = f"uci:{install(tmp_path)},name=engine,Fault=null"
    words = ["chess", "random", engine, "--games", 4, "--workers", 0, "--out", "match"]
    status, out, _ = sparring("tournament", *words)
    assert (status, "random won every game" in out) == (0, True)
    for text in (out, (tmp_path / "match" / "report.html").read_text()):
        assert not re.search(r"\b(nan|inf)\b", text, re.IGNORECASE)
