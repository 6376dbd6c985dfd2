"""What a network observes, and which actions it has logits for."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sparring.core.arrays import Array, Floats, Ints
from sparring.core.errors import InputError
from sparring.players.networks.nnue_layout import INPUTS

if TYPE_CHECKING:
    from gymnasium.spaces import Box

    from sparring.envs.game import Game
    from sparring.players.snapshots.architecture import Architecture


class Bounds(NamedTuple):
    """The part of Gymnasium's `Box` that the built-in networks read."""

    low: Array
    high: Array


class Spaces(NamedTuple):
    """The inputs and outputs of one policy."""

    observation_space: "Box | Bounds"
    """The bounds of the observations, before they are scaled."""
    action_count: int
    action_cells: Ints | None = None
    """If every action joins two cells of the board, their indices: (action count, 2)."""
    planes_first: tuple[int, int, int] | None = None
    """The planes, height and width of a board that the flat observation lists in that order."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.observation_space.low.shape

    @property
    def is_integer(self) -> bool:
        return self.observation_space.low.dtype.kind in "iu"

    @property
    def scale(self) -> Floats:
        """The factors that bring each bounded input between -1 and 1."""
        space = self.observation_space
        reach = np.maximum(np.abs(space.low * 1.0), np.abs(space.high * 1.0))
        # Many environments give some large number for "no bound".
        unbounded = 2**30 if self.is_integer else 10_000
        return 1 / np.where((reach > 1) & (reach < unbounded), reach, 1).astype(np.float32)

    def board_shape(self, kind: str) -> tuple[int, int, int]:
        """Return the height, width and planes, or refuse a network of that kind."""
        if self.planes_first:
            planes, height, width = self.planes_first
            return height, width, planes
        if len(self.shape) not in (2, 3):
            raise InputError(
                f"A {kind} network needs a board, and this game's observation has the shape "
                f"{self.shape}. Set network.kind=mlp."
            )
        height, width, planes, *_ = *self.shape, 1
        return height, width, planes


def policy_spaces(game: "Game", architecture: "Architecture", afterstates: bool) -> list[Spaces]:
    """Return the spaces of each policy in a network: one, or one for each seat.

    With `afterstates`, the network reads their features and has no actions, as an NNUE has none.
    """
    if afterstates:
        assert game.afterstates
        return [Spaces(game.afterstates.space, 0)]
    if architecture.kind == "nnue":
        ones = np.ones((2, INPUTS), np.float32)
        return [Spaces(Bounds(0 * ones, ones), 0)]
    planes = game.planes_first
    shared = Spaces(game.observation_space, game.action_count, game.action_cells, planes)
    return [Spaces(*seat, None, planes) for seat in game.seat_spaces] or [shared]
