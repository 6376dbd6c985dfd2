"""One seat's spaces, translated to a plain array and numbered actions."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from sparring.envs.arrays import Array, Bools
from sparring.envs.errors import InputError

MASK = "action_mask"
MOST_ACTIONS, MOST_INPUTS = 2**16, 2**20


class Seat:
    def __init__(self, observations: spaces.Space[Any], actions: spaces.Space[Any]) -> None:
        self._actions = actions
        self._sizes = _sizes(actions)
        self.action_count = math.prod(self._sizes)
        if self.action_count > MOST_ACTIONS:
            raise InputError(f"it has more than {MOST_ACTIONS:,} actions")

        self._only_key = None
        if isinstance(observations, spaces.Dict):
            rest = {key: space for key, space in observations.items() if key != MASK}
            if len(rest) == 1:
                ((self._only_key, observations),) = rest.items()
            elif rest:
                observations = spaces.Dict(rest)
        if isinstance(observations, spaces.MultiBinary):
            observations = spaces.Box(0, 1, observations.shape, np.int8)
        self._observations = observations
        self.space = _box(observations)

    def observation(self, seen: Any) -> Array:
        if self._only_key is not None:
            seen = seen[self._only_key]
        elif isinstance(seen, dict) and not isinstance(self._observations, spaces.Dict):
            seen = seen.get("observation", seen)  # many leave the mask out of their space
        if not isinstance(self._observations, spaces.Box):
            seen = spaces.flatten(self._observations, seen)
        array: Array = np.array(seen, self.space.dtype)
        if array.size != self.space.low.size:
            raise InputError(f"an observation has the shape {array.shape}, unlike its space")
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise InputError("an observation is not finite")
        return array.reshape(self.space.shape)

    def mask(self, seen: Any, info: Any) -> Bools:
        """From the observation, or else the info. With none in either, every action is legal."""
        holders = (each for each in (seen, info) if isinstance(each, Mapping))
        given = next((each[MASK] for each in holders if each.get(MASK) is not None), None)
        if given is None:
            return np.ones(self.action_count, np.bool_)
        if isinstance(given, tuple) and np.ndim(given[0]):  # one for each part of an action
            given = functools.reduce(np.multiply.outer, given)
        mask = np.not_equal(given, 0)
        if mask.shape != self._sizes and mask.T.shape == self._sizes:
            mask = mask.T
        if mask.size != self.action_count:
            raise InputError(
                f"its {MASK} has {mask.size} entries, and there are {self.action_count} actions"
            )
        flat: Bools = mask.ravel()
        return flat

    def action(self, number: int) -> Any:
        """The member of the environment's action space that has this number."""
        space = self._actions
        if isinstance(space, spaces.Discrete):
            return int(space.start) + number
        parts = np.reshape(np.unravel_index(number, self._sizes), space.shape or ())
        return (parts + getattr(space, "start", 0)).astype(space.dtype)


def _sizes(actions: spaces.Space[Any]) -> tuple[int, ...]:
    """How many values each part of an action has."""
    if isinstance(actions, spaces.Discrete):
        return (int(actions.n),)
    if isinstance(actions, spaces.MultiDiscrete):
        return tuple(actions.nvec.ravel().tolist())
    if isinstance(actions, spaces.MultiBinary):
        return (2,) * math.prod(actions.shape)
    raise InputError(
        f"its actions are a {type(actions).__name__}, and must be Discrete, MultiDiscrete or "
        "MultiBinary"
    )


def _box(space: spaces.Space[Any]) -> spaces.Box:
    """A Box keeps its shape, so that a board stays one. Anything else is made flat."""
    try:
        size = spaces.flatdim(space)
    except (ValueError, NotImplementedError):
        raise InputError(
            f"its observations, a {type(space).__name__}, have no fixed size"
        ) from None
    if not 1 <= size <= MOST_INPUTS:
        raise InputError(f"an observation must have from 1 to {MOST_INPUTS:,} numbers")
    box = space if isinstance(space, spaces.Box) and space.shape else spaces.flatten_space(space)
    assert isinstance(box, spaces.Box)
    if box.dtype in (np.int8, np.uint8, np.int16, np.int32, np.int64):
        return box
    with np.errstate(over="ignore"):
        return spaces.Box(box.low.astype(np.float32), box.high.astype(np.float32))
