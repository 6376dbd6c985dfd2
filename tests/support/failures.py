"""Helpers that kill a training driver and resume its run, on one machine or on a cluster."""

import contextlib
import os
import random
import subprocess
import time
from collections import Counter

import psutil
from mlflow import MlflowClient

from sparring.infra.tracking.client import tracking_uri
from sparring.league.store.database import Store
from sparring.players import load
from sparring.players.snapshots.runs import RunIndex
from sparring.trainers import train
from support.runs import SPARRING, stored_games


def resume(home, steps, **options):
    return train("forest", {"steps": steps}, run_id="short", resume=True, home=home, **options)


def logged_steps(home, result):
    client = MlflowClient(tracking_uri(home))
    return [point.step for point in client.get_metric_history(result.mlflow_run_id, "league/elo")]


def check_whole(home, result):
    """Check that each snapshot of a run has all of its games, and each step is in MLflow once."""
    folder, client = home / result.run_id, MlflowClient(tracking_uri(home))
    with Store(folder) as store:
        snapshots, games = store.snapshots(), store.settings["config"]["rating.games"]
        matches = Counter(tuple(sorted(game.players)) for game in store.games())
    assert set(matches.values()) == {games}
    assert all((0, entrant.id) in matches for entrant in snapshots.values())
    assert sorted(logged_steps(home, result)) == list(snapshots) == RunIndex.read(folder).steps
    curve = client.get_metric_history(result.mlflow_run_id, "train/steps_per_second")
    assert len({point.step for point in curve}) == len(curve)
    assert max(point.step for point in curve) <= result.steps


def marked(mark, name=None):
    """Return the living processes whose environment variable MARK has this value, of any `name`."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("MARK") == mark and name in (None, process.name()):
                found.append(process)
    return found


@contextlib.contextmanager
def endless_driver(home, *words):
    """Yield a process that is training the run `short`, with a snapshot at every iteration."""
    words += (
        "--run-id",
        "short",
        "--resume",
        "--home",
        home,
        "steps=1e9",
        "self_play.save_steps=1",
    )
    options = {"stderr": subprocess.PIPE, "text": True, "env": os.environ | {"MARK": str(home)}}
    with subprocess.Popen([*SPARRING, "train", "forest", *words], **options) as driver:
        try:
            assert any("steps/s" in line for line in driver.stderr)
            yield driver
        finally:
            driver.kill()


def kill_and_resume(home, kills, processes, *words):
    """Kill the driver `kills` times, and check that the run resumes and `processes()` all end."""
    folder, moments = home / "short", random.Random(0)
    for _ in range(kills):
        with endless_driver(home, *words):
            time.sleep(moments.random())
            games, steps = stored_games(folder), RunIndex.read(folder).steps
            working = processes()
            assert len(working) > 1
        left = psutil.wait_procs(working, timeout=60)[1]
        assert all(process.status() == psutil.STATUS_ZOMBIE for process in left)
        assert set(games) <= set(stored_games(folder))
        assert set(steps) <= set(RunIndex.read(folder).steps)
    result = resume(home, 1, workers=0)
    assert result.steps >= steps[-1]
    assert all(load(f"short@{step}", "forest", home=home) for step in RunIndex.read(folder).steps)
    assert not list(folder.rglob("*.partial"))
    check_whole(home, result)
