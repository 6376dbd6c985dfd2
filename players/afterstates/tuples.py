"""An n-tuple network (Szubert and Jaśkowski, 2014): a value is a sum of entries from tables.

A tuple is a few features, and its table has an entry for every combination of their values. It is
looked up once under each of the game's symmetries. All tables lie end to end in one array.

Lookups are bound by how many pages of memory they touch. So an entry's index has the two low bits
of each of its features first, and then the rest of each. Afterstates that differ only in small
ways, as those of one game mostly do, then have their entries in the same page.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from sparring.core.arrays import Array, Bytes, Floats, Ints
from sparring.core.errors import InputError
from sparring.core.intrinsics import LANES, add_terms, prefetch
from sparring.core.jit import allocating, inline
from sparring.envs.afterstates import Afterstates
from sparring.envs.game import Game

MAX_ENTRIES = 2**29
LOW_LEVELS = 4  # the number of values of a feature's two low bits
PREFETCH_DISTANCE = 8  # afterstates whose entries are being prefetched while one is summed

Tuples = Sequence[Sequence[int]]


class Lookups(NamedTuple):
    """The lookups of each tuple under each symmetry.

    An entry's index is a sum of one precomputed term for each feature.
    """

    terms: Array  # (groups of lookups, features, levels, LANES)
    size: int

    @classmethod
    def of(cls, tuples: Tuples, afterstates: Afterstates) -> Self:
        """Precompute the index terms of these tuples for a game's afterstates."""
        levels = afterstates.levels
        images = afterstates.images
        high_levels = _high_levels(afterstates)
        images = np.arange(len(levels))[None] if images is None else images
        count, start = len(tuples) * len(images), 0
        high, low = np.divmod(np.arange(int(levels.max())), LOW_LEVELS)
        terms = np.zeros((math.ceil(count / LANES) * LANES, len(levels), len(low)), np.uint32)
        for index, features in enumerate(map(list, tuples)):
            strides = np.cumprod([1, *[LOW_LEVELS] * len(features), *high_levels[features]])
            lows, highs = strides[:-1].reshape(2, -1, 1)
            for lookup, image in enumerate(images, index * len(images)):
                terms[lookup, image[features]] = lows * low + highs * high
                terms[lookup, 0] += start
            start += int(strides[-1])
        grouped = terms.reshape(-1, LANES, *terms.shape[1:])
        return cls(np.ascontiguousarray(np.moveaxis(grouped, 1, 3)), count)


def _high_levels(afterstates: Afterstates) -> Ints:
    """Return how many values each feature can take without its two low bits."""
    return (afterstates.levels.astype(np.int64) + LOW_LEVELS - 1) // LOW_LEVELS


def count_entries(tuples: Tuples, game: Game) -> int:
    """Return the number of entries in all the tables. Refuse tuples that do not suit the game."""
    assert game.afterstates
    rounded = (_high_levels(game.afterstates) * LOW_LEVELS).tolist()
    if not tuples or any(
        len(set(features)) < len(features) or max(features) >= len(rounded) for features in tuples
    ):
        raise InputError(
            "network.tuples needs lists such as [[0,1,2,3],[4,5,6,7]], each of different "
            f"features. {game.name} has those from 0 to {len(rounded) - 1}."
        )
    count = sum(math.prod(rounded[feature] for feature in features) for features in tuples)
    if count > MAX_ENTRIES:
        raise InputError(
            f"The tables would have {count:,} entries, and the limit is {MAX_ENTRIES:,}. "
            "Give shorter network.tuples, or fewer."
        )
    return int(count)


def fill_first_table(
    weights: Floats, features: Sequence[int], afterstates: Afterstates, values: Sequence[float]
) -> None:
    """Set each entry of the first tuple, `features`, to the value for its first feature's level."""
    first, *others = _high_levels(afterstates)[list(features)].tolist()
    shape = math.prod(others), first, LOW_LEVELS ** len(others), LOW_LEVELS
    padded = np.pad(values, (0, first * LOW_LEVELS - len(values)))
    weights[: math.prod(shape)].reshape(shape)[:] = padded.reshape(first, 1, LOW_LEVELS)


class Tables(NamedTuple):
    """An n-tuple network: its lookups, and the weights of all its tables in one array."""

    lookups: Lookups
    weights: Floats  # (entries,)
    offset: float  # what is added to every sum, and so the value of an afterstate never seen


@allocating
def allocate_entry_indices(tables: Tables, afterstates: int) -> Array:
    """Return a buffer for the entry indices of this many afterstates."""
    return np.zeros((afterstates, len(tables.lookups.terms) * LANES), np.uint32)


@inline
def compute_entry_indices(tables: Tables, features: Bytes, entries: Array) -> None:
    """Write the indices of one afterstate's table entries to `entries`, and prefetch them."""
    for group in range(len(tables.lookups.terms)):
        add_terms(tables.lookups.terms[group], features, entries[group * LANES :])
    for lookup in range(tables.lookups.size):
        prefetch(tables.weights, entries[lookup])


@inline
def value_of(tables: Tables, entries: Array) -> np.float32:
    """Return an afterstate's value: the offset plus the weights at these entry indices.

    There are four partial sums, since each addition to one sum has to wait for the last.
    """
    weights, count = tables.weights, tables.lookups.size
    a = b = c = d = np.float32(0)
    for fourth in range(count // 4):
        a, b = a + weights[entries[4 * fourth]], b + weights[entries[4 * fourth + 1]]
        c, d = c + weights[entries[4 * fourth + 2]], d + weights[entries[4 * fourth + 3]]
    for lookup in range(count // 4 * 4, count):
        a += weights[entries[lookup]]
    return (a + b) + (c + d) + np.float32(tables.offset)


@allocating
def table_values(tables: Tables, features: Bytes) -> Floats:
    """Return the value of each afterstate, (m,), from its features, (m, features)."""
    values = np.empty(len(features), np.float32)
    entries = allocate_entry_indices(tables, PREFETCH_DISTANCE)
    for index in range(len(features) + PREFETCH_DISTANCE):
        if index >= PREFETCH_DISTANCE:
            values[index - PREFETCH_DISTANCE] = value_of(tables, entries[index % PREFETCH_DISTANCE])
        if index < len(features):
            compute_entry_indices(tables, features[index], entries[index % PREFETCH_DISTANCE])
    return values
