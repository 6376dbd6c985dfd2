"""A user's file whose environments and player fail now and then. Tests name it by its path."""

import ctypes
import os
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete


def misbehave(fault):
    if fault == "raise":
        raise RuntimeError(f"glitch {time.monotonic_ns()}")
    if fault == "hang":
        time.sleep(3600)
    if fault == "crash":
        os._exit(1)
    if fault == "print":
        ctypes.CDLL(None).puts(b"hello from C")


class Echo(gymnasium.Env):
    """Repeat the digit shown, five times. One game in `odds` fails at its third step.

    So does every game while there is a file at `switch`. One that has failed cannot be reset.
    """

    observation_space = action_space = Discrete(2)

    def __init__(self, fault="raise", odds=20, switch=None):
        self.fault, self.odds, self.switch, self.broken = fault, odds, switch, False

    def reset(self, seed=None, options=None):
        assert not self.broken
        super().reset(seed=seed)
        self.steps, self.digit = 0, 0
        self.doomed = seed > 1000 and seed % self.odds == 0  # the trial games have small seeds
        return self.digit, {}

    def step(self, action):
        self.steps += 1
        if self.steps == 3 and (self.doomed or (self.switch and Path(self.switch).exists())):
            self.broken = self.fault != "print"
            misbehave(self.fault)
        reward, self.digit = float(action == self.digit), int(self.np_random.integers(2))
        return self.digit, reward, self.steps == 5, False, {}


def player(game, fault="raise", chance=0.05):
    def pick(observation, mask, rng):
        if rng.random() < chance:
            misbehave(fault)
        return rng.choice(np.flatnonzero(mask))

    return pick
