"""Whether our PPO learns as much from a step as its peers do, with the settings of `ppo.py`.

Each side trains from three seeds, and then our own evaluation measures its weights. The untrained
networks show how much there was to see.
"""

import logging
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.ppo import FOREST, SMALL_2048, Ours
from benchmarks.stock_rllib import StockRLlib
from benchmarks.stock_sb3 import StockSB3
from sparring.envs.registry import find_game
from sparring.infra.cluster import ray_session
from sparring.league.evaluation import evaluate
from sparring.players.networks.player import NetworkPlayer
from sparring.players.snapshot import Snapshot
from sparring.trainers.learner import has_bf16
from sparring.trainers.recipes import Values, resolve
from sparring.trainers.settings import Settings

SEEDS, GAMES = 3, 1_000

Trainer = Callable[[Settings], Ours | StockRLlib | StockSB3]


def figures_after(steps: int, build: Trainer, settings: Settings) -> dict[str, Any]:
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
        found = [figures_after(budget, build, settings)[key] for settings in by_seed]
        print(f"  {name:<20}", *(f"{one:8.4g}" for one in found), f"  mean {fmean(found):.4g}")
    print()


def main() -> None:
    logging.disable(logging.WARNING)
    with ray_session(workers=1), tempfile.TemporaryDirectory() as logdir:
        ours: dict[str, Trainer] = {"Sparring": Ours}
        if has_bf16():
            ours["Sparring, bf16"] = lambda own: Ours(own.model_copy(update={"bf16": True}))
        sb3 = ours | {"MaskablePPO": lambda own: StockSB3(own, 256)}
        contrast(SMALL_2048, 400_000, "mean_score", sb3)
        rllib = ours | {"RLlib": lambda own: StockRLlib(own, Path(logdir), 0, 256, False)}
        contrast(FOREST, 100_000, "score_vs_random", rllib)


if __name__ == "__main__":
    main()
