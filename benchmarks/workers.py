"""Benchmark of a CPU-bound tournament on two Ray workers, against one.

Each run is the whole command, with Ray's start, the report and MLflow, which no worker can share.
They take turns, two runs each.
"""

import json
import subprocess
import sys
import tempfile
import time
from statistics import fmean

from benchmarks.timing import compare

FIELD = ["forest", "mcts:20000", "mcts:10000", "mcts:5000"]
GAMES, TARGET = 400, 1.7


def play(home: str, games: int, workers: int) -> tuple[float, list[dict]]:
    """Run a tournament, and return its games a minute and its standings."""
    options = ["--games", str(games), "--workers", str(workers), "--home", home, "--json"]
    command, began = [sys.executable, "-m", "sparring", "tournament"], time.perf_counter()
    done = subprocess.run([*command, *FIELD, *options], capture_output=True, check=True)
    result = json.loads(done.stdout)
    return 60 * result["games"] / (time.perf_counter() - began), result["players"]


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        play(home, 2, 0)  # compiling, and creating MLflow's database, are not timed
        turns = [(workers, *play(home, GAMES, workers)) for workers in (1, 2, 2, 1)]
    assert all(turn[2] == turns[0][2] for turn in turns), "The workers changed the games."
    one, two = (fmean(rate for count, rate, _ in turns if count == workers) for workers in (1, 2))
    compare("Tournament games a minute", {"two workers": two, "one": one}, "two workers", TARGET)


if __name__ == "__main__":
    main()
