"""Benchmark of the time to solve Forest, once the solver is compiled."""

from benchmarks.timing import rates, within
from sparring.envs.registry import find_game
from sparring.players.solvers import solver

TARGET_SECONDS = 0.25


def main() -> None:
    game = find_game("forest")
    classes = solver(game)(game).states
    seconds = classes / rates({"table": lambda: solver(game)(game).states}, seconds=1)["table"]
    within(f"Forest's table of {classes:,} classes", seconds, TARGET_SECONDS)


if __name__ == "__main__":
    main()
