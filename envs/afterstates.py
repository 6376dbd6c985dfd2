"""The afterstate interface, which splits a single-player step into the move and the chance event.

The afterstate is the position between the two (Sutton and Barto, Reinforcement Learning, section
6.8). Its value is that of the move before the random outcome, so a player needs nothing else to
choose.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from gymnasium.spaces import Box
from numba import types

from sparring.core.arrays import Bytes, Floats, Ints
from sparring.core.pointers import FLOATS, INTS, addresses_of, register

_SIGNATURES = {
    "moves": types.int64(INTS, INTS, FLOATS, types.uint8[:, ::1]),
    "reveal": types.float64(INTS, types.int64, types.int64),
}


class _HalvesType(types.Type):
    """Numba's type for `Halves`."""


@dataclass(frozen=True)
class Halves:
    """The two halves of a step, as compiled functions that each take one state row first."""

    moves: Callable[[Ints, Ints, Floats, Bytes], int]
    """`(state, actions, points, features) -> count`: list the legal actions, and for each what it
    adds to SCORE and every feature of its afterstate. An action that duplicates another may be left
    out. The state must be left unchanged."""
    reveal: Callable[[Ints, int, int], float]
    """`(state, action, outcome) -> probability`: play the action with that chance outcome in place
    of a random one, and end the game if it is over. Outcomes count from 0, and past the last one
    the probability is 0."""

    _numba_type_: ClassVar[_HalvesType] = _HalvesType("Halves")

    @functools.cached_property
    def addresses(self) -> tuple[int, ...]:
        return addresses_of(self, _SIGNATURES)


register(_HalvesType, _SIGNATURES)


class Afterstates(NamedTuple):
    """A game's afterstate functions, and a description of the features that they write."""

    halves: Halves
    levels: Ints
    """(features,): the number of values of each feature, at most 256. Values count from 0."""
    most_outcomes: int
    """An upper bound on the number of chance outcomes after one move."""
    images: Ints | None = None
    """(symmetries, features): feature permutations that keep the value, including the identity."""

    @property
    def space(self) -> Box:
        """The space of one afterstate's feature vector."""
        return Box(0, (self.levels - 1).astype(np.uint8), dtype=np.uint8)
