"""Settings and helpers for short runs, untrained snapshots and subprocesses."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import torch

from sparring.envs.registry import find_game
from sparring.infra.tracking.client import tracking_uri
from sparring.league.store.database import MAIN, Store
from sparring.league.store.schema import unpack_players, unpack_returns
from sparring.players.baselines.uniform import RandomPlayer
from sparring.players.networks.network import Network
from sparring.players.snapshots.architecture import Architecture
from sparring.players.snapshots.runs import RunIndex, snapshot_path
from sparring.players.snapshots.snapshot import Snapshot

SHORT = {
    "steps": 12_000,
    "workers": 0,
    "games_per_runner": 64,
    "network.hidden": [32],
    "ppo.batch_size": 1_000,
    "ppo.minibatch_size": 250,
    "self_play.save_steps": 3_000,
    "self_play.swap_steps": 2_000,
    "rating.games": 20,
    "rating.time_share": 1,
}
SHORT_DQN = {
    **SHORT,
    "algorithm": "dqn",
    "dqn.batch_size": 500,
    "dqn.warmup_steps": 500,
    "dqn.capacity": 5_000,
}
SHORT_ALPHAZERO = {
    **SHORT,
    "algorithm": "alphazero",
    "alphazero.batch_size": 1_000,
    "alphazero.minibatch_size": 250,
    "alphazero.capacity": 5_000,
    "alphazero.reuse": 4,
}
SHORT_WORDS = [f"{key}={json.dumps(value)}" for key, value in SHORT.items()]
SPARRING = [sys.executable, "-P", "-m", "sparring"]


def untrained(game="forest", step=0, seed=0, sample=False, **network):
    game, architecture = find_game(game), Architecture(**{"hidden": (8,), **network})
    torch.manual_seed(seed)
    weights = {k: v.numpy() for k, v in Network.for_game(game, architecture).state_dict().items()}
    return Snapshot(game, architecture, step, seed, sample, weights)


def trained_player(algorithm):
    while not algorithm.is_done:
        algorithm.train()
    return algorithm.get_player()


def sample_batch(algorithm):
    return algorithm.sample(algorithm.league.main_request())


def learner_metrics(result):
    return result["learners"]["default_policy"]


def same_arrays(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[k], other[k]) for k in one)


def stored_games(folder):
    """Return each game's players, round, seed, first return, ending, FEN and moves."""
    query = "SELECT players, round, seed, returns, ending, fen, moves FROM games"
    with closing(sqlite3.connect(folder / "league.db")) as db:
        rows = db.execute(query).fetchall()
    return sorted(
        (*unpack_players(players), number, seed, unpack_returns(returns)[0], *rest)
        for players, number, seed, returns, *rest in rows
    )


def metrics(result):
    """Return the last value of each metric that a run has logged."""
    from mlflow import MlflowClient

    client = MlflowClient(tracking_uri(result.report.parent.parent))
    return client.get_run(result.mlflow_run_id).data.metrics


def python(code, *arguments, **options):
    """Run `code` in a fresh process, and return what it prints."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def write_run(home, name, snapshot):
    (home / name / "snapshots").mkdir(parents=True)
    snapshot.write(snapshot_path(home / name, 0))
    with Store.create(home / name, snapshot.game, kind="run", opening_steps=0) as store:
        store.add_player(RandomPlayer(snapshot.game), 0, MAIN)
        store.commit()
    RunIndex(snapshot.game.spec, [0], 0, 0).write(home / name)
