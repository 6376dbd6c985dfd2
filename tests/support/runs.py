"""Small runs, snapshots and commands."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import torch

from sparring.envs.registry import find_game
from sparring.infra.tracking import tracking_uri
from sparring.players.architecture import Architecture
from sparring.players.networks.network import Network
from sparring.players.networks.player import NetworkPlayer
from sparring.players.snapshot import Snapshot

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
    weights = {k: v.numpy() for k, v in Network(game, architecture).state_dict().items()}
    return Snapshot(game, architecture, step, seed, sample, weights)


def trained_for(algorithm, steps):
    while algorithm.steps < steps:
        algorithm.progress = algorithm.steps / steps
        algorithm.train()
    settings, game = algorithm.config.settings, algorithm.game
    snapshot = Snapshot(game, settings.network, 0, 0, settings.samples(game), algorithm.weights())
    return NetworkPlayer(game, snapshot)


def stored_games(folder):
    with closing(sqlite3.connect(folder / "league.db")) as db:
        return db.execute("SELECT * FROM games ORDER BY first, second, round").fetchall()


def metrics(result):
    """The last value of each metric that a run has logged."""
    from mlflow import MlflowClient

    client = MlflowClient(tracking_uri(result.report.parent.parent))
    return client.get_run(result.mlflow_run_id).data.metrics


def python(code, *arguments, **options):
    """What `code` prints in a fresh process."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
