"""Digests of how seeded trial games go, by which a change in a user's rules is noticed."""

import math
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

TOLERANCE = 1e-4  # of a sum of floats, relative to their norm
SHORT_STEPS = 8  # too few for a rounding error to grow past that


class Digest(NamedTuple):
    """A fingerprint of some games.

    Integers are hashed. Floats are summed with random weights, which rounding barely moves.
    """

    checksum: int
    reward_sum: float
    reward_norm: float
    observation_sum: float
    observation_norm: float

    def is_close(self, other: "Digest") -> bool:
        return (
            self.checksum == other.checksum
            and abs(self.reward_sum - other.reward_sum) <= TOLERANCE * self.reward_norm
            and abs(self.observation_sum - other.observation_sum)
            <= TOLERANCE * self.observation_norm
        )


Digests = Sequence[Digest | None]
"""A digest for each of a fixed list of trials, as far as it was played, or None where one failed.
The first trial has SHORT_STEPS."""


class DigestBuilder:
    """Accumulates what happens in some games into a `Digest`."""

    def __init__(self) -> None:
        self._checksum = 0
        self._rewards, self._observations = _RandomProjection(), _RandomProjection()

    def add_integers(self, values: ArrayLike) -> None:
        array = np.asarray(values)
        self._checksum = zlib.crc32(array.tobytes() + b";", self._checksum)

    def add_observations(self, values: np.ndarray) -> None:
        if values.dtype.kind == "f":
            self._observations.add(values)
        else:
            self.add_integers(values)

    def add_rewards(self, values: ArrayLike) -> None:
        self._rewards.add(values)

    def digest(self) -> Digest:
        return Digest(self._checksum, *self._rewards.totals(), *self._observations.totals())


class _RandomProjection:
    """A running random projection of a stream of floats onto one number."""

    def __init__(self) -> None:
        self._weights = np.random.default_rng(0)
        self._pending: list[np.ndarray] = []
        self._size, self._sum, self._squares = 0, 0.0, 0.0

    def add(self, values: ArrayLike) -> None:
        self._pending.append(array := np.ravel(values))
        self._size += array.size
        if self._size > 2**16:
            self.totals()

    def totals(self) -> tuple[float, float]:
        """Return the weighted sum of all the values so far, and their norm."""
        values = np.nan_to_num(np.concatenate([[0.0], *self._pending])).clip(-1e100, 1e100)
        self._pending, self._size = [], 0
        self._sum += float((values * self._weights.uniform(-1, 1, len(values))).sum())
        self._squares += float(np.square(values).sum())
        return self._sum, math.sqrt(self._squares)


def digests_differ(first: Digests, second: Digests) -> bool:
    """Return whether a trial that both have went differently, for another reason than rounding.

    Rounding errors can grow until a long game takes another course. So once two machines are seen
    to round differently, only the short trial counts.
    """
    pairs = list(zip(first, second, strict=False))
    if any(a and b and a != b and a.is_close(b) for a, b in pairs):
        pairs = pairs[:1]
    return any(a and b and not a.is_close(b) for a, b in pairs)
