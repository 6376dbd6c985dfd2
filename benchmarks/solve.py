"""How long Forest's table takes to build, once compiled."""

from benchmarks.timing import rates
from sparring.envs.registry import find_game
from sparring.players.solved import solver

TARGET_SECONDS = 0.25


def main() -> None:
    game = find_game("forest")
    classes = solver(game)(game).states
    seconds = classes / rates({"table": lambda: solver(game)(game).states}, seconds=1)["table"]
    verdict = "met" if seconds < TARGET_SECONDS else "MISSED"
    print(f"Forest's table: {classes:,} classes in {seconds:.3f} s")
    print(f"  target under {TARGET_SECONDS} s: {verdict}\n")


if __name__ == "__main__":
    main()
