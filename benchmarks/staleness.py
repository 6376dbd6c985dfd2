"""Benchmark of what stale weights cost: how much asynchronous runs learn from the same steps.

Each mode trains from three seeds, and our own evaluation measures the result. PPO runs ahead only
where playing is slow, so one mode makes it do so in a game that is fast.
"""

from statistics import fmean
from unittest import mock

import torch

from benchmarks.training import build
from sparring.infra.ray.cluster import ray_session
from sparring.league.evaluation import evaluate
from sparring.trainers.config.files import read_config
from sparring.trainers.config.schema import Values, resolve
from sparring.trainers.rollout.samplers import OnPolicySampler

SEEDS, RUNNERS, GAMES = (0, 1, 2), 2, 500
CASES: dict[str, tuple[Values, str]] = {
    "ppo": ({"game": "2048", "steps": 400_000}, "mean_score"),
    "tetris": ({"steps": 400_000}, "mean_score"),
    "forest-alphazero": ({"steps": 60_000}, "optimal_move_rate"),
}


def learned(config: str, seed: int, synchronous: bool) -> tuple[float, float]:
    """Return the measure of a trained policy, and the mean age of the weights that played."""
    changes, measure = CASES[config]
    changes = changes | {"seed": seed, "synchronous": synchronous}
    algorithm = build(resolve(read_config(config) | changes), RUNNERS, changes)
    while not algorithm.is_done:
        algorithm.train()
    player, totals = algorithm.get_player(), algorithm.sampler.utilisation.totals
    algorithm.stop()
    return evaluate(player, games=GAMES)[measure], totals["total_age"] / totals["steps"]


def report(config: str, mode: str) -> None:
    results = [learned(config, seed, mode == "synchronous") for seed in SEEDS]
    measures, ages = zip(*results, strict=True)
    listed = ", ".join(f"{measure:.4g}" for measure in measures)
    print(f"  {mode:<28}{fmean(measures):>8.4g} of {listed}; age {fmean(ages):.2f}", flush=True)


def main() -> None:
    torch.set_num_threads(1)
    with ray_session(RUNNERS):
        for config, (changes, measure) in CASES.items():
            print(f"{config}, {changes}: {measure}")
            report(config, "synchronous")
            report(config, "asynchronous")
            if config == "ppo":
                with mock.patch.multiple(OnPolicySampler, LEAST_SECONDS=0, LEAST_LATENCIES=0):
                    report(config, "asynchronous, running ahead")
    print()


if __name__ == "__main__":
    main()
