"""`submit`, `jobs` and `fetch`, against a real Jobs API and a real MLflow server."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from mlflow import MlflowClient

from sparring.league import tournament
from sparring.league.exploitation.result import Exploitation
from sparring.league.sweeps.record import SweepRecord
from sparring.players import load
from sparring.players.snapshots.runs import RunIndex
from support.manual import STONES
from support.runs import SHORT, SPARRING, stored_games, untrained

GAME = """
import json, pathlib
import sparring, ray, torch
from sparring.envs import make
from neighbour import NAME

def game(trace):
    assert pathlib.Path(__file__).with_name("data.txt").read_text() == "shipped"
    if ray.is_initialized():
        node = ray.get_runtime_context().get_node_id()
        entry = json.dumps([node, __file__, sparring.__file__, torch.get_num_threads()])
        with open(trace, "a") as file:
            file.write(entry + "\\n")
    return make(NAME)
"""
PLAYER = "def first(game):\n    return lambda observation, mask, rng: int(mask.argmax())\n"


@pytest.fixture
def sparring(cluster, tmp_path):
    """Provide a function that runs a command against the cluster, from a user's folder."""

    def run(*words, status=0, address=True, **variables):
        command = [*SPARRING, *map(str, words), *(["--address", cluster.url] * address)]
        options = {"cwd": tmp_path, "env": os.environ | variables, "timeout": 600}
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
        return done

    return run


def config(folder, **changes):
    (folder / "my run.yaml").write_text(json.dumps({"game": "forest"} | SHORT | changes))
    return "my run.yaml"


def test_a_job_trains_a_users_game_on_two_nodes_and_outlives_its_head(
    cluster, server, sparring, tmp_path
):
    trace = tmp_path / "trace"
    (tmp_path / "chess.py").write_text(GAME)  # a name that must shadow nothing
    (tmp_path / "neighbour.py").write_text("NAME = 'forest'")
    (tmp_path / "data.txt").write_text("shipped")
    small = {"steps": 3_000, "self_play.save_steps": 1_000, "games_per_runner": 8, "workers": None}
    name = config(tmp_path, game=f"chess.py:game,trace={trace}", **small)
    words = ["submit", "train", name, "--ship", "data.txt", "--json"]
    done = sparring(*words)
    result, home = json.loads(done.stdout), cluster.user_home / "sparring-runs"
    assert (result["status"], result["home"]) == ("succeeded", str(home))
    assert f"keeps it in {home}, and logs to {server.uri}" in done.stderr

    seen = {tuple(json.loads(line)) for line in trace.read_text().splitlines()}
    workers = {node.node_id for node in cluster.workers}
    assert {node: n for node, *_, n in seen if node in workers} == dict.fromkeys(workers, 1)
    assert all("runtime_resources" in path for _, *paths, _ in seen for path in paths)
    logged = MlflowClient(server.uri).get_run(result["mlflow_run_id"])
    assert (logged.info.status, logged.info.run_name) == ("FINISHED", "my-run")
    assert "league/elo" in logged.data.metrics

    sparring("fetch", "my-run", "--home", "from-head")
    sparring("fetch", "my-run", "--home", "from-mlflow", address=False)
    games = stored_games(home / "my-run")
    for copy in (tmp_path / "from-head/my-run", tmp_path / "from-mlflow/my-run"):
        assert stored_games(copy) == games
        assert (copy / "report.html").read_text() == (home / "my-run/report.html").read_text()
        assert RunIndex.read(copy).game.startswith(f"{tmp_path}/chess.py:game")
    assert "Add --force" in sparring("fetch", "my-run", "--home", "from-head", status=2).stderr

    shutil.rmtree(home / "my-run")
    later = json.loads(sparring(*words, "--auto-resume", "steps=5000", "--workers", 0).stdout)
    assert (later["steps"] >= 5_000, later["mlflow_run_id"]) == (True, result["mlflow_run_id"])
    assert set(games) < set(stored_games(home / "my-run"))


def test_a_job_trains_a_users_compiled_game_and_its_snapshot_searches_here(sparring, tmp_path):
    (tmp_path / "stones.py").write_text(STONES)
    game = f"{tmp_path}/stones.py:Stones"
    words = ["train", config(tmp_path, game=game, steps=3_000, workers=2), "--run-id", "stones"]
    sparring("submit", *words)
    sparring("fetch", "stones")
    here = tournament(game, ["stones,sims=200", "random"], workers=0, home=tmp_path / "runs")
    assert here.players[0].name == "stones,sims=200"
    assert here.players[0].wins > 0.8 * here.games


def test_on_a_head_without_cores_the_driver_trains_tables_itself(sparring, tmp_path):
    words = ["submit", "train", "2048-small", "steps=1000000", "rating.games=20"]
    assert "offers 0 cores" in sparring(*words, "--workers", 2, status=2).stderr
    assert json.loads(sparring(*words, "--json").stdout)["mean_score"] > 3_000  # random has 1,000
    sparring("fetch", "2048-small")
    assert load("2048-small", "2048", home=tmp_path / "runs").checksum


def test_a_detached_job_is_listed_fetched_stopped_and_followed(cluster, sparring, tmp_path):
    home = tmp_path / "on the head"
    words = ["train", config(tmp_path, steps=10**9), "--run-id", "long", "--home", home]
    job = json.loads(sparring("submit", "--detach", *words, "--json").stdout)
    assert (job["status"], job["home"]) == ("running", str(home))
    newest = json.loads(sparring("jobs", "list", "--json").stdout)["jobs"][0]
    assert (newest["job_id"], newest["status"]) == (job["job_id"], "running")
    assert "Another process" in sparring("submit", *words, "--resume", status=2).stderr

    sparring("fetch", job["job_id"])
    assert load("long", "forest", home=tmp_path / "runs").checksum
    assert "stopped" in sparring("jobs", "stop", "long").stdout
    log = sparring("jobs", "logs", job["job_id"]).stdout
    assert ("steps/s" in log, json.loads(log.splitlines()[-1])["interrupted"]) == (True, True)
    sparring("fetch", "long", "--force")
    assert RunIndex.read(tmp_path / "runs/long") == RunIndex.read(home / "long")
    assert "sparring-fetch" not in sparring("jobs", "list").stdout


def test_a_submitted_tournament_takes_its_players_along(sparring, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(PLAYER)
    untrained().write(tmp_path / "net.safetensors")
    players = ["mine.py:first,name=$(echo x); 'y'", "net.safetensors", "mcts:20"]
    done = sparring("submit", "tournament", "forest", *players, "--games", 40, "--out", "cup")
    assert "sparring fetch cup --address" in done.stdout
    sparring("fetch", "cup")
    monkeypatch.chdir(tmp_path)
    here = tournament("forest", players, games=40, workers=0, out="here")
    assert stored_games(tmp_path / "runs/cup") == stored_games(here.folder)
    assert (
        tournament("forest", players, games=40, out="runs/cup", resume=True).players == here.players
    )


def test_a_submitted_attack_takes_its_target_along(sparring, tmp_path):
    (tmp_path / "mine.py").write_text(PLAYER)
    words = ["exploit", "forest", "mine.py:first", "steps=8192", "--games", 100, "--json"]
    result = json.loads(sparring("submit", *words).stdout)
    assert (result["folders"], result["games"]) == (["exploit-forest-mine-py-first"], 100)
    assert Exploitation.read(Path(result["report"]).parent).gain.value == result["lower_bound"]


def test_what_cannot_work_is_refused_with_its_cause(sparring, tmp_path):
    def refusal(*words, **variables):
        return sparring(*words, status=2, **variables).stderr

    words = ["submit", "--detach", "train", "forest"]
    assert "9 workers would take 9 cores, and the cluster has 2" in refusal(*words, "--workers", 9)
    assert "needs its token" in refusal(*words, RAY_AUTH_TOKEN="0" * 64)
    assert "Unknown job 'nothing'" in refusal("jobs", "logs", "nothing")
    assert "Unknown run on the cluster: 'nothing'" in refusal("fetch", "nothing")
    assert not (tmp_path / "runs").exists()

    # A version of Sparring that needs other packages than the cluster has.
    record = tmp_path / "other/sparring-9.dist-info"
    record.mkdir(parents=True)
    for needs, cause in [
        ("ray>=99", "and Sparring needs Ray>=99"),
        ("ray\nRequires-Dist: numpy>=99\nRequires-Dist: absent", "absent (missing)"),
    ]:
        fields = f"Name: sparring\nVersion: 9\nRequires-Python: >=3\nRequires-Dist: {needs}\n"
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\n{fields}")
        assert cause in refusal(*words, PYTHONPATH=str(record.parent))


def test_a_submitted_sweep_is_fetched_with_its_runs(cluster, sparring, tmp_path):
    (tmp_path / "mine.py").write_text(PLAYER)
    words = ["sweep", config(tmp_path, steps=2_000), "ppo.learning_rate=grid(0,0.003)", "--json"]
    words += ["--scheduler", "pbt", "--stages", 2, "--controls", 0, "--opponent", "mine.py:first"]
    result = json.loads(sparring("submit", *words, "--games", 20).stdout)
    assert [trial["status"] for trial in result["trials"]] == ["finished"] * 2
    sparring("fetch", "my-run-sweep")
    record, head = SweepRecord.read(tmp_path / "runs/my-run-sweep"), Path(result["home"])
    assert sum(bool(trial.stages[1].donor) for trial in record.trials) == 1
    for name in record.folders:
        assert stored_games(tmp_path / "runs" / name) == stored_games(head / name)
