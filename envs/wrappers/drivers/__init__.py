"""Drivers, which step a Gymnasium, PettingZoo or RLlib environment through one interface."""

from typing import Any

import gymnasium
from pettingzoo import AECEnv, ParallelEnv

from sparring.core.errors import InputError
from sparring.envs.wrappers.codec import CodecOptions, SeatCodec
from sparring.envs.wrappers.drivers.base import Driver
from sparring.envs.wrappers.drivers.gymnasium_env import GymnasiumDriver
from sparring.envs.wrappers.drivers.pettingzoo_env import (
    AECDriver,
    ParallelDriver,
    TurnBasedParallelDriver,
    turn_based_env,
)
from sparring.envs.wrappers.drivers.rllib_env import (
    MultiAgentDriver,
    multi_agent_classes,
    without_pettingzoo_wrapper,
)

__all__ = ["Driver", "make_driver"]


def make_driver(
    env: Any, codecs: list[SeatCodec] | None = None, options: CodecOptions | None = None
) -> Driver:
    """Return the driver for the environment's interface. `codecs` carry their own `options`."""
    env = without_pettingzoo_wrapper(env)
    drivers: list[tuple[Any, type[Driver]]] = [
        (multi_agent_classes(), MultiAgentDriver),  # first, since it is a gymnasium.Env too
        (gymnasium.Env, GymnasiumDriver),
        (AECEnv, AECDriver),
        (ParallelEnv, ParallelDriver if turn_based_env(env) is None else TurnBasedParallelDriver),
    ]
    for interface, driver in drivers:
        if isinstance(env, interface):
            return driver(env, codecs, options or CodecOptions())
    raise InputError(
        f"it is a {type(env).__name__}, and must be a Gymnasium Env, a PettingZoo AECEnv or "
        "ParallelEnv, or an RLlib MultiAgentEnv"
    )
