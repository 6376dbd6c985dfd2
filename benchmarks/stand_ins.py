"""Benchmark of our stand-ins for parts of torch, in whole iterations of shipped configs.

The aim is that each makes some config at least 10% faster. docs/results.md says why two that miss
it stay.
"""

import contextlib
from collections.abc import Iterable
from unittest.mock import patch

import torch

from benchmarks.timing import Work, rates
from benchmarks.training import iteration_within
from sparring.infra.ray.cluster import ray_session
from sparring.trainers.algorithms.nnue.learner import NNUELearner
from sparring.trainers.algorithms.ppo import learner as ppo_learner
from sparring.trainers.algorithms.ppo.loss import ppo_loss
from sparring.trainers.config.files import read_config
from sparring.trainers.config.schema import resolve
from sparring.trainers.learning import learner

CONFIGS = ("forest", "betting", "2048-ppo", "betting-dqn", "2048-dqn", "chess-nnue")
TARGET = 1.1


class TorchAdam:
    """torch's own optimiser and clipping, at their fastest."""

    def __init__(self, parameters: Iterable[torch.Tensor]) -> None:
        self.parameters = list(parameters)
        self._adam = torch.optim.Adam(self.parameters, fused=True)
        self.zero_grad = self._adam.zero_grad

    def step(self, lr: float, max_norm: float) -> None:
        torch.nn.utils.clip_grad_norm_(self.parameters, max_norm, foreach=True)
        self._adam.param_groups[0]["lr"] = lr
        self._adam.step()


def speedups(config: str, stack: contextlib.ExitStack) -> dict[str, float]:
    """Return our speed over that with each of torch's parts in place of ours."""
    settings = resolve(read_config(config) | {"dqn.warmup_steps": 0})

    def work() -> Work:
        return iteration_within(stack, settings)

    sides = {"ours": work()}
    with patch.object(learner, "Adam", TorchAdam):
        sides["Adam"] = work()
    if settings.algorithm == "ppo":
        sides["PPO loss"] = patch.object(ppo_learner, "fused_ppo_loss", ppo_loss)(work())
    if settings.algorithm == "nnue":
        sides["sparse NNUE"] = patch.object(NNUELearner, "forward", NNUELearner.dense_forward)(
            work()
        )
    measured = rates(sides, seconds=0.5, rounds=11)
    return {name: measured["ours"] / rate for name, rate in measured.items() if name != "ours"}


def main() -> None:
    best: dict[str, float] = {}
    print("Steps a second with each stand-in, over those with torch's own")
    with ray_session(0):
        for config in CONFIGS:
            with contextlib.ExitStack() as stack:
                found = speedups(config, stack)
            print(f"  {config:<16}", *(f"{name} {gain:.2f} " for name, gain in found.items()))
            best |= {name: max(gain, best.get(name, 0)) for name, gain in found.items()}
    for name, gain in best.items():
        print(f"  {name}: {gain:.2f}, target {TARGET}: {'met' if gain >= TARGET else 'MISSED'}")
    print()


if __name__ == "__main__":
    main()
