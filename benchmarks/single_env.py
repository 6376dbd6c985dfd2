"""Benchmark of one PettingZoo chess environment against `chess_v6`, under random play."""

import functools
import random
from typing import Any

import pettingzoo

from benchmarks.timing import compare, pin_to_one_core, rates
from sparring.envs import make


def play(env: Any, generator: random.Random) -> int:
    env.reset()
    steps = 0
    for _ in env.agent_iter():
        obs, _, terminated, truncated, _ = env.last()
        if terminated or truncated:
            break
        env.step(generator.choice(obs["action_mask"].view(bool).nonzero()[0].tolist()))
        steps += 1
    return steps


def main() -> None:
    pin_to_one_core()
    envs = {
        "Sparring": make("chess"),
        "chess_v6, without its wrappers": pettingzoo.make("aec", "classic/chess-v6").unwrapped,
    }
    contenders = {
        name: functools.partial(play, env, random.Random(0)) for name, env in envs.items()
    }
    compare("Steps a second of one chess environment", rates(contenders, 2), "Sparring", target=30)


if __name__ == "__main__":
    main()
