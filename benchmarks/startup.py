"""How long a new process takes to import Sparring and make its first chess move, on one core."""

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
    """The seconds that the whole process took, and what it said."""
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
