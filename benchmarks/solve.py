"""Benchmark of the time to solve games, or to refuse them, once the solver is compiled."""

import resource
import time

from benchmarks import small_connect_four
from benchmarks.timing import rates, within
from sparring.core.errors import InputError
from sparring.envs.registry import find_game
from sparring.players.solvers import solver

TARGET_SECONDS = 0.25
BOARDS = (6, 4), (5, 5), (6, 7)  # rows and columns: near the limit, just past it, and far past it


def main() -> None:
    game = find_game("forest")
    classes = solver(game)(game).states
    seconds = classes / rates({"table": lambda: solver(game)(game).states}, seconds=1)["table"]
    within(f"Forest's table of {classes:,} classes", seconds, TARGET_SECONDS)
    for rows, columns in BOARDS:
        game = find_game(f"{small_connect_four.__file__}:ConnectFour", rows=rows, columns=columns)
        began = time.perf_counter()
        try:
            outcome = f"{solver(game)(game).states:,} positions"
        except InputError as error:
            outcome = str(error).rpartition(": ")[2]
        seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF)
        print(f"Connect Four, {rows} rows by {columns} columns: {outcome}")
        print(f"  {seconds:.1f} s, and at most {peak.ru_maxrss / 1024:,.0f} MB so far")


if __name__ == "__main__":
    main()
