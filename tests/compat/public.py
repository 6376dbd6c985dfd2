"""Sparring as a user sees it: its commands, its players, its exports and its MLflow runs."""

import contextlib
import hashlib
import json
import os
import runpy
import sys
import tempfile
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np
import pettingzoo
import typer

from sparring.envs import make
from sparring.players import load

# By default MLflow's client sends telemetry, and fetches a catalogue of language models.
OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
POSITIONS = 60


def isolate_environment():
    """Keep this process away from the network, and from the developer's home and servers."""
    os.environ.update(OFFLINE)
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for name in ("SPARRING_HOME", "MLFLOW_TRACKING_URI", "RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):
        os.environ.pop(name, None)


def tracking_at(uri):
    """Return a context in which MLFLOW_TRACKING_URI is `uri`."""
    return mock.patch.dict(os.environ, MLFLOW_TRACKING_URI=uri)


def run_module(module, *words):
    """Run `python -m module words` in this process, and fail unless it succeeds."""
    with mock.patch.object(sys, "argv", [module, *map(str, words)]):
        try:
            runpy.run_module(module, run_name="__main__")
        except SystemExit as stop:
            if stop.code:
                raise AssertionError(f"{words} exited with {stop.code}") from None


def command(*words):
    """Run `sparring words --json`, and return what it prints."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as stdout:
        with contextlib.redirect_stdout(stdout):
            run_module("sparring", *words, "--json")
        stdout.seek(0)
        return json.load(stdout)


def parser():
    """Return the command group that `python -m sparring` runs, wherever it is defined."""
    with mock.patch.object(typer.Typer, "__call__", autospec=True, return_value=0) as call:
        run_module("sparring", "--help")
    return typer.main.get_command(call.call_args.args[0])


def choices(spec, game):
    """Return the player's actions in a fixed series of positions, reached by random play.

    Its own actions are not played, so one near-tie that rounds the other way changes one entry.
    """
    env, player, walker = make(game), load(spec, game, seed=1), load("random", game, seed=2)
    actions = []
    for seed in range(POSITIONS):
        for view in _turns(env, walker, seed):
            actions.append(np.asarray(player.act(env, **view)).tolist())
            if len(actions) == POSITIONS:
                return actions
    raise AssertionError(f"{game} has games without a move")


def _turns(env, walker, seed):
    """Let `walker` play one game, and yield the arguments of `act` before each of its moves."""
    start = env.reset(seed=seed)
    if isinstance(env, gymnasium.Env):
        (observation, info), ended = start, ()
        while not any(ended):
            yield (view := {"observation": observation, "info": info})
            observation, _, *ended, info = env.step(walker.act(env, **view))
    elif isinstance(env, pettingzoo.ParallelEnv):
        observations, infos = start
        while env.agents:
            views = [{"agent": a, "observation": observations, "info": infos} for a in env.agents]
            yield from views
            actions = {view["agent"]: walker.act(env, **view) for view in views}
            observations, *_, infos = env.step(actions)
    else:
        while not any(env.last()[2:4]):
            yield {}
            env.step(walker.act(env))


def exported(folder):
    """Export a run or a tournament, and return its `results.json`."""
    command("export", folder)
    return json.loads(Path(folder, "results.json").read_text(encoding="utf-8"))


def database(home):
    """Return the URI of a home's MLflow database."""
    return f"sqlite:///{Path(home).resolve()}/mlflow.db"


def mlflow_client(uri):
    """Return MLflow's own client. It is imported late, once its telemetry is off."""
    from mlflow import MlflowClient

    return MlflowClient(uri)


def mlflow_run(uri, run_id):
    """Return what MLflow holds of a run, with the SHA-256 of each artifact."""
    from mlflow.artifacts import download_artifacts

    client = mlflow_client(uri)
    run = client.get_run(run_id)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(download_artifacts(run.info.artifact_uri, dst_path=scratch, tracking_uri=uri))
        files = [path for path in root.rglob("*") if path.is_file()]
        artifacts = {str(path.relative_to(root)): sha256(path) for path in files}
    return {
        "name": run.info.run_name,
        "status": run.info.status,
        "params": run.data.params,
        "metrics": {
            key: [[point.step, point.value] for point in client.get_metric_history(run_id, key)]
            for key in run.data.metrics
        },
        "artifacts": artifacts,
    }


def mlflow_ids(uri, name):
    """Return the ids of the MLflow runs that have this name, or are forks of it."""
    client = mlflow_client(uri)
    runs = client.search_runs([each.experiment_id for each in client.search_experiments()])
    return [run.info.run_id for run in runs if run.info.run_name in (name, f"{name}-fork")]


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
