"""Benchmark of waiting: for a short run beyond its training, and for a first chess move.

The run is the whole command, on both cores. The move is made by a new process on one core, first
with nothing compiled and then from the cache.
"""

import os
import subprocess
import sys
import tempfile
import time
from statistics import median

from benchmarks.timing import pin_to_one_core, within

FIRST_MOVE = (
    "from sparring.envs import make; env = make('chess'); env.reset(); env.last(); env.step(77)"
)


def first_move(cache: str) -> tuple[float, str]:
    """Make a chess move in a new process, and return the seconds that it took and its stderr."""
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", FIRST_MOVE],
        env=os.environ | {"NUMBA_CACHE_DIR": cache},
        capture_output=True,
        text=True,
        check=True,
    )
    return time.perf_counter() - began, done.stderr.strip()


def overhead(home: str, seconds: int = 12) -> float:
    """Return how much longer than its `--time` a run without workers takes."""
    words = ["train", "forest", "--time", f"{seconds}s", "--workers", "0", "--force"]
    began = time.perf_counter()
    command = [sys.executable, "-m", "sparring", *words, "--home", home]
    subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - began - seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        overhead(home, 1)  # which compiles, and creates MLflow's database
        within("A run's overhead", median(overhead(home) for _ in range(3)), target=5)
    pin_to_one_core()
    with tempfile.TemporaryDirectory() as cache:
        seconds, notice = first_move(cache)
        print(f"It said: {notice}" if notice else "MISSED: it did not say that it was compiling.")
        within("Chess with nothing compiled", seconds, target=60)
        within("Chess from the cache", median(first_move(cache)[0] for _ in range(5)), target=2)


if __name__ == "__main__":
    main()
