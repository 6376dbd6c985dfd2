"""A game's symmetries, as permutations of its observations and actions."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sparring.core.arrays import Array, Ints


@dataclass(frozen=True)
class Symmetries:
    """Permutation tables with one row for each symmetry, including the identity."""

    entries: Ints
    """(symmetries, observation size): the new index of each entry of the flat observation."""
    actions: Ints
    """(symmetries, action count): the image of each action."""

    @classmethod
    def of_board(cls, cells: Ints, planes: int, actions: Ints) -> Self:
        """Build the tables from cell permutations, for (height, width, planes) observations."""
        return cls(
            (cells[:, :, None] * planes + np.arange(planes)).reshape(len(cells), -1), actions
        )

    def turn(self, observations: Array, legal: Array, which: Ints) -> tuple[Array, Array]:
        """Apply symmetry `which[i]` to observation `i` and its -1-padded legal actions."""
        flat = observations.reshape(len(which), -1)
        transformed = np.empty_like(flat)
        np.put_along_axis(transformed, self.entries[which], flat, axis=1)
        actions = np.where(legal < 0, legal, self.actions[which[:, None], legal])
        return transformed.reshape(observations.shape), actions.astype(legal.dtype)


def square_images(side: int) -> Ints:
    """Return the cell permutations of a square's 8 rotations and reflections, identity first."""
    grid = np.arange(side * side).reshape(side, side)
    return np.array(
        [np.rot90(g, rotations).ravel() for g in (grid, grid.T) for rotations in range(4)]
    )
