"""Benchmark of our PPO's sample efficiency against its peers', with the settings of `ppo.py`.

Each side trains from three seeds, and then our own evaluation measures its weights. The untrained
networks show how much there was to see.
"""

import logging
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from benchmarks.ppo import FOREST, SMALL_2048, Ours
from benchmarks.stock_rllib import StockRLlib
from benchmarks.stock_sb3 import StockSB3
from sparring.envs.registry import find_game
from sparring.infra.ray.cluster import ray_session
from sparring.league.evaluation import evaluate
from sparring.players.networks.network import has_bf16
from sparring.players.snapshots.network_player import NetworkPlayer
from sparring.players.snapshots.snapshot import Snapshot
from sparring.trainers.config.schema import Values, resolve
from sparring.trainers.config.settings import Settings

SEEDS, GAMES = 3, 1_000

Trainer = Callable[[Settings], Ours | StockRLlib | StockSB3]


def metrics_after(steps: int, build: Trainer, settings: Settings) -> dict[str, Any]:
    trainer, game, done = build(settings), find_game(settings.game), 0.0
    while done < steps:
        done += trainer.iterate()
    snapshot = Snapshot(game, settings.network, steps, settings.seed, False, trainer.weights())
    return evaluate(NetworkPlayer(game, snapshot), GAMES)


def contrast(values: Values, steps: int, key: str, trainers: Mapping[str, Trainer]) -> None:
    print(f"{values['game']}: {key} after {steps:,} steps, by seed")
    rows = [("untrained", Ours, 0), *((name, build, steps) for name, build in trainers.items())]
    for name, build, budget in rows:
        by_seed = (resolve(values | {"seed": seed}) for seed in range(SEEDS))
        found = [metrics_after(budget, build, settings)[key] for settings in by_seed]
        print(f"  {name:<20}", *(f"{one:8.4g}" for one in found), f"  mean {fmean(found):.4g}")
    print()


def main() -> None:
    logging.disable(logging.WARNING)
    with ray_session(workers=1), tempfile.TemporaryDirectory() as logdir:
        ours: dict[str, Trainer] = {"Sparring": Ours}
        if has_bf16(torch.device("cpu")):
            ours["Sparring, bf16"] = lambda each: Ours(each.model_copy(update={"bf16": True}))
        sb3 = ours | {"MaskablePPO": lambda each: StockSB3(each, 256)}
        contrast(SMALL_2048, 400_000, "mean_score", sb3)
        rllib = ours | {"RLlib": lambda each: StockRLlib(each, Path(logdir), 0, 256, False)}
        contrast(FOREST, 100_000, "score_vs_random", rllib)


if __name__ == "__main__":
    main()
