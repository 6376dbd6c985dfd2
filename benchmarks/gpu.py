"""Benchmark of a GPU: the speed of whole iterations in one process, by what runs there."""

import contextlib

import torch

from benchmarks.timing import Work, rates
from benchmarks.training import iteration_within
from sparring.core.errors import InputError
from sparring.infra.ray.cluster import ray_session
from sparring.trainers.config.files import read_config
from sparring.trainers.config.schema import Values, resolve

LARGE: Values = {"network.channels": 128, "network.blocks": 6, "games_per_runner": 512}
CONFIGS = (
    *("forest", "betting", "2048-ppo", "2048-dqn", "forest-alphazero", "tetris", "tetris-large"),
    *("chess-nnue", "chess", "chess-alphazero"),
)
CASES: dict[str, Values] = {name: read_config(name) for name in CONFIGS}
CASES |= {f"{name}, large": CASES[name] | LARGE for name in ("chess", "chess-alphazero")}
SIDES: dict[str, Values] = {
    "CPU": {"device": "cpu"},
    "learner": {"device": "cuda"},
    "and play": {"device": "cuda", "gpus_per_runner": 1},
    "and bf16": {"device": "cuda", "gpus_per_runner": 1, "bf16": True},
}


def iterations(values: Values, stack: contextlib.ExitStack) -> dict[str, Work]:
    """Return the work of each side that the algorithm allows."""
    sides = {}
    for name, changes in SIDES.items():
        try:
            settings = resolve(values | {"bf16": False, "dqn.warmup_steps": 0} | changes)
        except InputError:  # the chess engine plays on the CPU alone
            continue
        sides[name] = iteration_within(stack, settings)
    return sides


def main() -> None:
    if not torch.cuda.is_available():
        print("torch finds no GPU.\n")
        return
    print(f"Steps a second with {torch.cuda.get_device_name()}, {torch.get_num_threads()} threads")
    print(" " * 26, *(f"{name:>9}" for name in SIDES))
    with ray_session(0):
        for name, values in CASES.items():
            with contextlib.ExitStack() as stack:
                measured = rates(iterations(values, stack), seconds=0.7)
            cells = (f"{measured[side]:,.0f}" if side in measured else "-" for side in SIDES)
            print(f"  {name:<24}", *(f"{cell:>9}" for cell in cells), flush=True)
    print()


if __name__ == "__main__":
    main()
