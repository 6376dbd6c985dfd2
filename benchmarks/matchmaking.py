"""Benchmark of the ways to choose opponents, by the exact exploitability that they end at.

Each run has one core and the same time. Their order is by seed, so that other load falls on all
alike. Snapshots come so often that a pool has some tens. Name seeds to train only those.
"""

import itertools
import sys
from collections import defaultdict
from statistics import median

import torch

from benchmarks.timing import pin_to_one_core
from sparring.infra.ray.cluster import ray_session
from sparring.players.solvers import grade
from sparring.trainers.config.files import read_config
from sparring.trainers.config.plan import Plan
from sparring.trainers.config.schema import Values, resolve
from sparring.trainers.run.loop import build_algorithm
from sparring.trainers.run.resources import Resources

SECONDS, SEEDS = 40, (0, 1, 2)
COMMON: Values = {
    "time": SECONDS,
    "self_play.save_steps": 150_000,
    "self_play.swap_steps": 10_000,
    "self_play.play_against_latest_model_ratio": 0.5,
    "rating.anchors": ["random"],
    "rating.peers": 0,
    "rating.games": 400,
    "rating.time_share": 0.01,
}
WAYS: dict[str, Values] = {
    "latest only": {"self_play.play_against_latest_model_ratio": 1},
    "uniform": {"self_play.matchmaking": "uniform"},
    "pfsp": {"self_play.matchmaking": "pfsp"},
    "nash": {"self_play.matchmaking": "nash"},
    "exploiters": {
        "self_play.matchmaking": "pfsp",
        "exploiters.main": 0.15,
        "exploiters.league": 0.1,
        "exploiters.target": 0.6,
        "exploiters.steps": 150_000,
    },
}
PLAIN: Values = {"ppo.magnet": 0}  # as by default
COLUMNS: dict[str, tuple[str, Values]] = {
    "betting": ("betting", {}),
    "betting, no magnet": ("betting", PLAIN),
    "leduc": ("leduc", {}),
    "leduc, no magnet": ("leduc", PLAIN),
}


def trained(config: str, changes: Values) -> tuple[float, int]:
    """Return the exploitability at the end of a run, and its steps."""
    settings = resolve(read_config(config) | COMMON | changes)
    algorithm = build_algorithm(Plan.of(settings, None, {}), Resources(0, gpus=0))
    while not algorithm.is_done:
        algorithm.train()
    player, steps = algorithm.get_player(), algorithm.steps
    algorithm.stop()
    return grade(player)["exploitability"], steps


def main() -> None:
    pin_to_one_core()
    torch.set_num_threads(1)
    results = defaultdict(list)
    with ray_session(0):
        for seed, column, way in itertools.product(map(int, sys.argv[1:] or SEEDS), COLUMNS, WAYS):
            config, changes = COLUMNS[column]
            value, steps = trained(config, changes | WAYS[way] | {"seed": seed})
            results[way, column].append(value)
            print(f"seed {seed}, {column}, {way}: {value:.3f} in {steps:,} steps", flush=True)
    print(f"\n{'':<12}", *(f"{column:>24}" for column in COLUMNS))
    for way in WAYS:
        cells = (results[way, column] for column in COLUMNS)
        print(f"{way:<12}", *(f"{median(v):>7.3f} ({min(v):.3f} to {max(v):.3f})" for v in cells))


if __name__ == "__main__":
    main()
