"""Conversion between a game's flat arrays and action indices, and its environment's spaces."""

from typing import Any

import numpy as np
from gymnasium import spaces

from sparring.core.arrays import Array, Ints


class View:
    """The identity conversion, for games to override. Methods accept any leading batch shape."""

    def __init__(self, observation_space: spaces.Box, action_count: int) -> None:
        self.observation_space: spaces.Space[Any] = observation_space
        self.action_space: spaces.Space[Any] = spaces.Discrete(action_count)
        self._action_count = action_count

    def observations(self, observations: Array, masks: Array) -> Any:
        """Convert the game's observations to the environment's observation space."""
        return observations

    def masks(self, masks: Array) -> Array:
        """Convert flat action masks to the shape that the environment reports."""
        return masks

    def action(self, index: int) -> Any:
        """Return the element of the action space that has this action index."""
        return index

    def action_indices(self, actions: Array) -> Ints:
        """Return the indices of integer actions. One outside the space gets an invalid index."""
        return actions

    def read(self, actions: Any, batch_shape: tuple[int, ...] = ()) -> Ints:
        """Return the indices of a user's actions, or raise `ValueError` if any is invalid."""
        given = np.asarray(actions)
        shape = batch_shape + (self.action_space.shape or ())
        if given.dtype.kind in "iu" and given.shape == shape:
            indices = self.action_indices(given.astype(np.int64, copy=False))
            # Seen as unsigned, a negative number is too large as well.
            if np.asarray(indices).view(np.uint64).max() < self._action_count:
                return indices
        many = f", {batch_shape[0]} of them" if batch_shape else ""
        raise ValueError(f"An action must be in {self.action_space}{many}, not {actions!r}.")
