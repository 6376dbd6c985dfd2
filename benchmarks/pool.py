"""What rating one more snapshot costs as the pool grows, with the `forest` config's settings."""

import tempfile
import time
from pathlib import Path
from statistics import median

import torch

from sparring.envs.registry import find_game
from sparring.league.pool.snapshots import Pool
from sparring.league.store import Store
from sparring.players import load
from sparring.players.networks.network import Network
from sparring.players.snapshot import Snapshot
from sparring.trainers.recipes import read_recipe, resolve

SIZES, TIMED = (20, 100, 500), 10  # the median is of so many snapshots before each size


def main() -> None:
    settings, game, seconds = resolve(read_recipe("forest")), find_game("forest"), []
    anchors = [load(spec, game) for spec in settings.rating.anchors]
    torch.manual_seed(0)
    with (
        tempfile.TemporaryDirectory() as folder,
        Store.create(Path(folder), game, seed=0, opening_steps=game.opening_steps) as store,
    ):
        pool = Pool(store, settings.rating, anchors, settings.network)
        for step in range(SIZES[-1]):
            weights = {
                k: v.numpy() for k, v in Network(game, settings.network).state_dict().items()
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
