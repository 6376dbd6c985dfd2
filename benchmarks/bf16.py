"""Benchmark of the setting `bf16`: the speed of whole iterations with it, over that without."""

import contextlib

import torch

from benchmarks.timing import Work, rates
from benchmarks.training import iteration_within
from sparring.infra.ray.cluster import ray_session
from sparring.players.networks.network import has_bf16
from sparring.trainers.config.files import read_config
from sparring.trainers.config.schema import resolve

CONFIGS = ("2048-dqn", "2048-ppo", "tetris-ppo", "forest", "chess")
SIDES = {"float32": False, "bf16": True}


def iterations(config: str, bf16: bool, stack: contextlib.ExitStack) -> Work:
    settings = resolve(read_config(config) | {"bf16": bf16, "dqn.warmup_steps": 0})
    return iteration_within(stack, settings)


def main() -> None:
    if not has_bf16(torch.device("cpu")):
        print("This processor has no bf16, so the setting would change nothing.\n")
        return
    print("Steps a second with bf16 over those without, on one thread and on two")
    with ray_session(0):
        for config in CONFIGS:
            with contextlib.ExitStack() as stack:
                sides = {name: iterations(config, bf16, stack) for name, bf16 in SIDES.items()}
                print(f"  {config:<20}", end="")
                for threads in (1, 2):
                    torch.set_num_threads(threads)
                    without, with_it = rates(sides, seconds=1.5, rounds=5).values()
                    print(f"{with_it / without:8.2f}", end="")
                print()
    print()


if __name__ == "__main__":
    main()
