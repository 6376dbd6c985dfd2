"""Killing a training driver, on one machine or on a cluster."""

import contextlib
import os
import random
import subprocess
import time

import psutil
from mlflow import MlflowClient

from sparring.infra.tracking import tracking_uri
from sparring.players import load
from sparring.players.runs import RunIndex
from sparring.trainers import train
from support.runs import SPARRING, stored_games


def resume(home, steps, **options):
    return train("forest", {"steps": steps}, run_id="short", resume=True, home=home, **options)


def logged_steps(home, result):
    client = MlflowClient(tracking_uri(home))
    return [point.step for point in client.get_metric_history(result.mlflow_run_id, "league/elo")]


def marked(mark):
    """The living processes that have it in their environment, and so all that a command began."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            found += [process] if process.environ().get("MARK") == mark else []
    return found


@contextlib.contextmanager
def endless_driver(home, *words):
    """It has begun to train the run `short`, and saves a snapshot at every iteration."""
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
    """`processes` finds those that work for the driver, which must all end with it."""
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
    assert len(set(logged_steps(home, result))) == len(logged_steps(home, result))
