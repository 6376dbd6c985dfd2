"""Whole iterations of shipped configs with the setting `bf16`, as a ratio to those without."""

import contextlib
import pkgutil

import torch

from benchmarks.timing import Work, rates
from sparring.envs.registry import find_game
from sparring.infra.cluster import ray_session
from sparring.trainers.learner import has_bf16
from sparring.trainers.recipes import read_recipe, resolve
from sparring.trainers.run import ALGORITHMS

CONFIGS = ("2048-dqn", "2048-ppo", "tetris-ppo", "forest", "chess")
SIDES = {"float32": False, "bf16": True}


def iterations(config: str, bf16: bool, stack: contextlib.ExitStack) -> Work:
    settings = resolve(read_recipe(config) | {"bf16": bf16, "dqn.warmup_steps": 0})
    kind = pkgutil.resolve_name(ALGORITHMS[settings.algorithm])
    algorithm = kind.build(find_game(settings.game), settings, runners=0)
    stack.callback(algorithm.stop)

    def iterate() -> float:
        before = algorithm.steps
        return algorithm.train()["steps"] - before

    return iterate


def main() -> None:
    if not has_bf16():
        print("This processor has no bf16, so the setting would change nothing.\n")
        return
    print("Steps a second with bf16 over those without, on one thread and on two")
    with ray_session(0):
        for config in CONFIGS:
            with contextlib.ExitStack() as stack:
                sides = {name: iterations(config, own, stack) for name, own in SIDES.items()}
                print(f"  {config:<20}", end="")
                for threads in (1, 2):
                    torch.set_num_threads(threads)
                    without, with_it = rates(sides, seconds=1.5, rounds=5).values()
                    print(f"{with_it / without:8.2f}", end="")
                print()
    print()


if __name__ == "__main__":
    main()
