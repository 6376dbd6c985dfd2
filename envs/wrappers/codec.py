"""Encoding one seat's observations as plain arrays, and decoding its actions from indices."""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.envs.wrappers.masks import MASK_KEY, MaskLayout, MaskReader

MAX_ACTIONS, MAX_OBSERVATION_SIZE = 2**16, 2**20


class CodecOptions(NamedTuple):
    """The user's choices about how an environment is read."""

    layout: MaskLayout | None = None
    """The layout in which to read a mask whose length fits both."""
    history: int = 0
    """The number of its earlier observations and actions that a seat sees with each new one."""


class SeatCodec:
    """Converts between one agent's Gymnasium spaces and what a player works with."""

    def __init__(
        self, observations: spaces.Space[Any], actions: spaces.Space[Any], options: CodecOptions
    ) -> None:
        self._action_space = actions
        self._part_sizes = _part_sizes(actions)
        self.action_count = math.prod(self._part_sizes)
        if self.action_count > MAX_ACTIONS:
            raise InputError(f"it has more than {MAX_ACTIONS:,} actions")
        self.masks = MaskReader(self._part_sizes, options.layout)

        self._only_key = None
        if isinstance(observations, spaces.Dict):
            rest = {key: space for key, space in observations.items() if key != MASK_KEY}
            if len(rest) == 1:
                ((self._only_key, observations),) = rest.items()
            elif rest:
                observations = spaces.Dict(rest)
        if isinstance(observations, spaces.MultiBinary):
            observations = spaces.Box(0, 1, observations.shape, np.int8)
        self._observation_space = observations
        self._box = _as_box(observations)
        self.space = _with_history(self._box, self.action_count, options.history)
        """The space of the encoded observations."""
        self.no_history = np.zeros(self.space.low.size - self._box.low.size, self.space.dtype)
        """The history of a seat that has not acted yet."""
        # These are asked at every step, and a space is slow to say what it is.
        self._is_dict = isinstance(observations, spaces.Dict)
        self._is_box = isinstance(observations, spaces.Box)
        self._first_action = int(actions.start) if isinstance(actions, spaces.Discrete) else None

    def observation(self, raw: Any, history: Array) -> Array:
        """Return the environment's observation as an array in `space`, without its mask."""
        if self._only_key is not None:
            raw = raw[self._only_key]
        elif isinstance(raw, dict) and not self._is_dict:
            raw = raw.get("observation", raw)  # many leave the mask out of their space
        if not self._is_box:
            raw = spaces.flatten(self._observation_space, raw)
        array: Array = np.array(raw, self.space.dtype)
        if array.size != self._box.low.size:
            raise InputError(f"an observation has the shape {array.shape}, unlike its space")
        if array.dtype.kind == "f" and np.count_nonzero(np.isfinite(array)) < array.size:
            raise InputError("an observation is not finite")
        if len(history):
            return np.concatenate([array.ravel(), history])
        return array if array.shape == self.space.shape else array.reshape(self.space.shape)

    def history_after(self, observation: Array, index: int) -> Array:
        """Return the seat's history once it has answered this observation with that action."""
        size, action = self._box.low.size, np.arange(self.action_count) == index
        parts = observation[:size], action.astype(observation.dtype), observation[size:]
        return np.concatenate(parts)[: len(self.no_history)]

    def action(self, index: int) -> Any:
        """Return the member of the environment's action space that has this index."""
        if self._first_action is not None:
            return self._first_action + index
        space = self._action_space
        parts = np.reshape(np.unravel_index(index, self._part_sizes), space.shape or ())
        return (parts + getattr(space, "start", 0)).astype(space.dtype)


def _part_sizes(actions: spaces.Space[Any]) -> tuple[int, ...]:
    """Return how many values each part of an action has."""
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


def _with_history(box: spaces.Box, action_count: int, length: int) -> spaces.Box:
    """Return the flat space of an observation, followed by earlier ones with one-hot actions."""
    if not length:
        return box
    if (box.low.size + action_count) * (length + 1) > MAX_OBSERVATION_SIZE:
        raise InputError(
            f"with its history, an observation has over {MAX_OBSERVATION_SIZE:,} numbers"
        )
    low, high, ones = box.low.ravel(), box.high.ravel(), np.ones(action_count, box.dtype)
    return spaces.Box(
        np.concatenate([low, *(low.clip(max=0), 0 * ones) * length]),
        np.concatenate([high, *(high.clip(min=0), ones) * length]),
        dtype=low.dtype.type,
    )


def _as_box(space: spaces.Space[Any]) -> spaces.Box:
    """Return the space as a Box. A Box keeps its shape, as a board must; others are flattened."""
    try:
        size = spaces.flatdim(space)
    except (ValueError, NotImplementedError):
        raise InputError(
            f"its observations, a {type(space).__name__}, have no fixed size"
        ) from None
    if not 1 <= size <= MAX_OBSERVATION_SIZE:
        raise InputError(f"an observation must have from 1 to {MAX_OBSERVATION_SIZE:,} numbers")
    box = space if isinstance(space, spaces.Box) and space.shape else spaces.flatten_space(space)
    assert isinstance(box, spaces.Box)
    if box.dtype in (np.int8, np.uint8, np.int16, np.int32, np.int64):
        return box
    with np.errstate(over="ignore"):
        return spaces.Box(box.low.astype(np.float32), box.high.astype(np.float32))
