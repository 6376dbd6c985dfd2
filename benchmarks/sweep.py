"""Benchmark of `sweep`: whether its winner beats plain `ppo` at equal time, on new seeds.

The game is PettingZoo's Connect Four. Name a home to keep the runs and their reports.
"""

import itertools
import sys
import tempfile
import time

from sparring.infra.ray.cluster import usable_cores
from sparring.infra.ray.workers import run_tasks
from sparring.league import tournament
from sparring.trainers import sweep, train

GAME, TIME, SEEDS, TARGET_MINUTES = "pettingzoo:classic/connect_four-v3", "60s", (100, 101, 102), 20
SPACE = {
    "ppo.learning_rate": "loguniform(1e-4,1e-2)",
    "ppo.entropy": "loguniform(1e-3,1e-1)",
    "ppo.batch_size": "choice(512,1024,4096)",
    "network.kind": "choice(mlp,conv)",
}


def train_anew(task: tuple[str, str, int], home: str) -> str:
    name, config, seed = task
    options = {"time": TIME, "seed": seed, "workers": 0, "home": home}
    return train(config, {"game": GAME}, run_id=f"{name}-{seed}", **options).run_id


def measure(home: str) -> None:
    began = time.monotonic()
    found = sweep("ppo", {"game": GAME, **SPACE}, trials=12, time=TIME, scheduler="asha", home=home)
    minutes = (time.monotonic() - began) / 60
    print(f"{found.verdict}\n{minutes:.1f} minutes, where the aim is {TARGET_MINUTES}", flush=True)

    configs = {"tuned": str(found.config), "plain": "ppo"}
    tasks = [((name, config, seed), [0]) for seed in SEEDS for name, config in configs.items()]
    runs = sorted(run for _, run in run_tasks(train_anew, tasks, [home], usable_cores()))
    cup = tournament(GAME, runs, games=200, home=home)
    for row in cup.players:
        print(f"  {row.name}  {row.elo:5.0f} Elo ({row.low:.0f} to {row.high:.0f})")
    games = cup.games_frame().assign(config=lambda frame: frame.player.str.partition("-")[0])
    mixed = games[games.groupby("game").config.transform("nunique") == len(configs)]
    score = (mixed[mixed.config == "tuned"].result.mean() + 1) / 2
    pairs = list(itertools.product(SEEDS, SEEDS))
    ahead = sum(cup[f"tuned-{ours}"].elo > cup[f"plain-{theirs}"].elo for ours, theirs in pairs)
    print(
        f"The winner's config scores {score:.1%}, and is ahead in {ahead} of {len(pairs)} pairs\n"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        measure(sys.argv[1] if sys.argv[1:] else scratch)


if __name__ == "__main__":
    main()
