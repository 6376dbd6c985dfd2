"""The ways to turn a game's position that change nothing but how it looks."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sparring.envs.arrays import Array, Ints


@dataclass(frozen=True)
class Symmetries:
    """One row for each, the identity included."""

    entries: Ints
    """(symmetries, observation size): where each entry of the flat observation goes."""
    actions: Ints
    """(symmetries, action count): what each action becomes."""

    @classmethod
    def of_board(cls, cells: Ints, planes: int, actions: Ints) -> Self:
        """From where each cell goes, for an observation of the shape (height, width, planes)."""
        return cls(
            (cells[:, :, None] * planes + np.arange(planes)).reshape(len(cells), -1), actions
        )

    def turn(self, observations: Array, legal: Array, which: Ints) -> tuple[Array, Array]:
        """Each observation, and its list of actions padded with -1, under the symmetry `which`."""
        flat = observations.reshape(len(which), -1)
        turned = np.empty_like(flat)
        np.put_along_axis(turned, self.entries[which], flat, axis=1)
        actions = np.where(legal < 0, legal, self.actions[which[:, None], legal])
        return turned.reshape(observations.shape), actions.astype(legal.dtype)


def square_images(side: int) -> Ints:
    """Where each cell goes under the turns and mirrors of a square, the identity first."""
    grid = np.arange(side * side).reshape(side, side)
    return np.array([np.rot90(g, turns).ravel() for g in (grid, grid.T) for turns in range(4)])
