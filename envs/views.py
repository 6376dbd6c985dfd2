"""How a game's numbered actions and plain observation arrays appear to users of its environment."""

from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from sparring.envs.arrays import Array, Ints

if TYPE_CHECKING:
    from sparring.envs.compiled_game import CompiledGame


class View:
    """By default they appear as they are. Every method works on any leading batch shape."""

    def __init__(self, game: "CompiledGame") -> None:
        self.observation_space: spaces.Space[Any] = game.observation_space
        self.action_space: spaces.Space[Any] = spaces.Discrete(game.action_count)
        self._action_count = game.action_count

    def observations(self, observations: Array, masks: Array) -> Any:
        return observations

    def masks(self, masks: Array) -> Array:
        return masks

    def action(self, number: int) -> Any:
        return number

    def numbers(self, actions: Array) -> Ints:
        """The numbers of integer actions. What is outside the space gets one that is too."""
        return actions

    def read(self, actions: Any, batch_shape: tuple[int, ...] = ()) -> Ints:
        """`numbers` for what a user passed, or `ValueError` if that is not in the action space."""
        given = np.asarray(actions)
        shape = batch_shape + (self.action_space.shape or ())
        if given.dtype.kind in "iu" and given.shape == shape:
            numbers = self.numbers(given.astype(np.int64, copy=False))
            # Seen as unsigned, a negative number is too large as well.
            if np.asarray(numbers).view(np.uint64).max() < self._action_count:
                return numbers
        many = f", {batch_shape[0]} of them" if batch_shape else ""
        raise ValueError(f"An action must be in {self.action_space}{many}, not {actions!r}.")
