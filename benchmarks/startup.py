"""Benchmark of the time that a new process takes to import Sparring and make a chess move.

It runs on one core, first with nothing compiled and then from the cache.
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


def main() -> None:
    pin_to_one_core()
    with tempfile.TemporaryDirectory() as cache:
        seconds, notice = first_move(cache)
        print(f"It said: {notice}" if notice else "MISSED: it did not say that it was compiling.")
        within("Chess with nothing compiled", seconds, target=60)
        within("Chess from the cache", median(first_move(cache)[0] for _ in range(5)), target=2)


if __name__ == "__main__":
    main()
