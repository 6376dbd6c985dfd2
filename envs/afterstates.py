"""A single player's step in two halves: the move, and then chance.

The position between them is the afterstate. Its value says how good a move was before luck has its
say, so a player needs no more than that to choose.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from gymnasium.spaces import Box
from numba import types

from sparring.envs.arrays import Bytes, Floats, Ints
from sparring.envs.pointers import FLOATS, INTS, addresses_of, register

_SIGNATURES = {
    "moves": types.int64(INTS, INTS, FLOATS, types.uint8[:, ::1]),
    "reveal": types.float64(INTS, types.int64, types.int64),
}


class _HalvesType(types.Type):
    """Numba's type for `Halves`."""


@dataclass(frozen=True)
class Halves:
    """Each function takes one state row first, and is compiled."""

    moves: Callable[[Ints, Ints, Floats, Bytes], int]
    """`(state, actions, points, features) -> count`: list the legal actions, and for each what it
    adds to SCORE and every feature of its afterstate. One that does the same as another may be left
    out. The state must be as it was afterwards."""
    reveal: Callable[[Ints, int, int], float]
    """`(state, action, outcome) -> chance`: play the action, with that outcome in place of a roll,
    and end the game if it is over. Outcomes count from 0, and past the last one the chance is 0."""

    _numba_type_: ClassVar[_HalvesType] = _HalvesType("Halves")

    @functools.cached_property
    def addresses(self) -> tuple[int, ...]:
        return addresses_of(self, _SIGNATURES)


register(_HalvesType, _SIGNATURES)


class Afterstates(NamedTuple):
    halves: Halves
    levels: Ints
    """(features,): each feature is a whole number from 0 to below its level, of at most 256."""
    most_outcomes: int
    images: Ints | None = None
    """(symmetries, features): what each feature becomes under the symmetries that keep an
    afterstate's value, the identity included."""

    @property
    def space(self) -> Box:
        return Box(0, (self.levels - 1).astype(np.uint8), dtype=np.uint8)
