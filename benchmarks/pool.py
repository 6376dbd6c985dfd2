"""Benchmark of the time to store and rate a snapshot as the pool of a `forest` run grows."""

import tempfile
import time
from pathlib import Path
from statistics import median

import torch

from sparring.envs.registry import find_game
from sparring.league.pool.snapshots import SnapshotPool
from sparring.league.store.database import Store
from sparring.players import load
from sparring.players.networks.network import Network
from sparring.players.snapshots.snapshot import Snapshot
from sparring.trainers.config.files import read_config
from sparring.trainers.config.schema import resolve

SIZES, TIMED = (20, 100, 500), 10  # the median is of so many snapshots before each size


def main() -> None:
    settings, game, seconds = resolve(read_config("forest")), find_game("forest"), []
    anchors = [load(spec, game) for spec in settings.rating.anchors]
    torch.manual_seed(0)
    with (
        tempfile.TemporaryDirectory() as folder,
        Store.create(Path(folder), game, seed=0, opening_steps=game.opening_steps) as store,
    ):
        pool = SnapshotPool(store, settings.rating, anchors, settings.network)
        for step in range(SIZES[-1]):
            weights = {
                k: v.numpy()
                for k, v in Network.for_game(game, settings.network).state_dict().items()
            }
            began = time.perf_counter()
            pool.add(Snapshot(game, settings.network, step, 0, False, weights))
            pool.rate(step)
            seconds.append(time.perf_counter() - began)
    print("Seconds to store and rate a snapshot")
    for size in SIZES:
        print(f"  in a pool of {size:<6}{median(seconds[size - TIMED : size]):.3f}")
    print()


if __name__ == "__main__":
    main()
