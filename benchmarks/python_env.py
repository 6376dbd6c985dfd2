"""Benchmark of a user's own Python environment, PettingZoo's connect four, on one core.

Bare, one environment is stepped in the usual loop: `last()`, a random legal action, `step()`, and
`reset()` at the end. That is compared with the runner of `ppo`, which also encodes observations,
runs the network and computes advantages, and with whole iterations, which also learn.
"""

import random

import pettingzoo
import torch
from ray.rllib.core.columns import Columns

from benchmarks.timing import Work, compare, pin_to_one_core, rates
from benchmarks.training import build, iteration
from sparring.infra.ray.cluster import ray_on_demand
from sparring.trainers.config.files import read_config
from sparring.trainers.config.schema import resolve

ENV_ID, TARGET = "classic/connect_four-v3", 0.9
GAMES = 100  # bare, between looks at the clock


def bare() -> Work:
    env, rng = pettingzoo.make("aec", ENV_ID), random.Random(0)

    def work() -> float:
        steps = 0
        for _ in range(GAMES):
            env.reset(seed=rng.getrandbits(31))
            for _ in env.agent_iter():
                observation, _, terminated, truncated, _ = env.last()
                if terminated or truncated:
                    env.step(None)
                else:
                    env.step(rng.choice(observation["action_mask"].nonzero()[0].tolist()))
                    steps += 1
        return steps

    return work


def main() -> None:
    pin_to_one_core()
    torch.set_num_threads(1)
    settings = resolve(read_config("ppo") | {"game": f"pettingzoo:{ENV_ID}"})
    with ray_on_demand():
        playing, training = build(settings), build(settings)
        request = playing.league.main_request()
        sides = {
            "bare": bare(),
            "sampling": lambda: len(playing.sample(request)[Columns.OBS]),
            "whole iterations": iteration(training),
        }
        measured = rates(sides, seconds=3)
    for ours in ("sampling", "whole iterations"):
        pair = {name: measured[name] for name in (ours, "bare")}
        compare("Steps a second in connect four", pair, ours, TARGET)


if __name__ == "__main__":
    main()
