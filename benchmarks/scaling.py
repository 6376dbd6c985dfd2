"""Benchmark of training speed from 1 to 32 workers, in an environment with uneven steps.

Each figure is that of a whole run, with its checkpoints and ratings. The workers sleep for most of
their time, so they need no cores of their own until the machine's load nears its limit. 32 of them
take about 13 GB.
"""

import sys
import tempfile
from pathlib import Path
from statistics import fmean

import psutil

from benchmarks import slow_env
from sparring.trainers import train

WORKERS, SECONDS = (1, 2, 4, 8, 16, 32), 30
TARGETS, TARGET_WORKERS = {"dqn": 0.85, "ppo": 0.7}, 16
SETTINGS = {"game": f"{Path(slow_env.__file__)}:Uneven", "games_per_runner": 8}


def share_of_ideal(config: str, workers: int, synchronous: bool = False) -> float:
    """Train, print the speed, and return its share of what the environment allows."""
    loads: list[float] = []
    with tempfile.TemporaryDirectory() as home:
        speed = train(
            *(config, SETTINGS | {"synchronous": synchronous}),
            time=SECONDS,
            workers=workers,
            home=home,
            on_progress=lambda _: loads.append(psutil.cpu_percent() / 100),
        ).steps_per_second
    share = speed / (workers * slow_env.STEPS_PER_SECOND)
    label = f"{workers} workers{', synchronous' * synchronous}"
    print(f"  {label:<26}{speed:>8,.0f}{share:>8.0%}{fmean(loads[1:] or loads):>8.0%}", flush=True)
    return share


def main() -> None:
    for config in sys.argv[1:] or TARGETS:
        print(f"{config}: steps a second, their share of what the environment allows, CPU load")
        shares = {workers: share_of_ideal(config, workers) for workers in WORKERS}
        share_of_ideal(config, TARGET_WORKERS, synchronous=True)
        verdict = "met" if shares[TARGET_WORKERS] >= TARGETS[config] else "MISSED"
        print(f"  target {TARGETS[config]:.0%} with {TARGET_WORKERS} workers: {verdict}\n")


if __name__ == "__main__":
    main()
