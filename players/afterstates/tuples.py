"""An n-tuple network (Szubert and Jaśkowski, 2014): a value is a sum of entries from tables.

A tuple is a few features, and its table has an entry for every combination of their values. It is
looked up once under each of the game's symmetries. All tables lie end to end in one array.

Lookups are bound by how many pages of memory they touch. So an entry's number has the two low bits
of each of its features first, and then the rest of each. Afterstates that differ only in small
ways, as those of one game mostly do, then have their entries in the same page.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from sparring.envs.afterstates import Afterstates
from sparring.envs.arrays import Array, Bytes, Floats, Ints
from sparring.envs.compiled import allocating, merged
from sparring.envs.errors import InputError
from sparring.envs.game import Game
from sparring.players.instructions import LANES, add_terms, prefetch

MAX_ENTRIES = 2**29
LOW = 4  # the values of a feature's two low bits
AHEAD = 8  # afterstates whose entries are on their way while one is added up

Tuples = Sequence[Sequence[int]]


class Lookups(NamedTuple):
    """Each tuple under each symmetry. An entry's number is a sum of one term for each feature."""

    terms: Array  # (groups of lookups, features, levels, LANES)
    size: int

    @classmethod
    def of(cls, tuples: Tuples, afterstates: Afterstates) -> Self:
        levels, images, quarters = afterstates.levels, afterstates.images, _quarters(afterstates)
        images = np.arange(len(levels))[None] if images is None else images
        count, start = len(tuples) * len(images), 0
        high, low = np.divmod(np.arange(int(levels.max())), LOW)
        terms = np.zeros((math.ceil(count / LANES) * LANES, len(levels), len(low)), np.uint32)
        for index, own in enumerate(map(list, tuples)):
            strides = np.cumprod([1, *[LOW] * len(own), *quarters[own]])
            lows, highs = strides[:-1].reshape(2, -1, 1)
            for lookup, image in enumerate(images, index * len(images)):
                terms[lookup, image[own]] = lows * low + highs * high
                terms[lookup, 0] += start
            start += int(strides[-1])
        grouped = terms.reshape(-1, LANES, *terms.shape[1:])
        return cls(np.ascontiguousarray(np.moveaxis(grouped, 1, 3)), count)


def _quarters(afterstates: Afterstates) -> Ints:
    """For each feature, the values of all but its two low bits."""
    return (afterstates.levels.astype(np.int64) + LOW - 1) // LOW


def count_entries(tuples: Tuples, game: Game) -> int:
    """In all the tables together. Tuples that do not suit the game are refused."""
    assert game.afterstates
    rounded = (_quarters(game.afterstates) * LOW).tolist()
    if not tuples or any(len(set(own)) < len(own) or max(own) >= len(rounded) for own in tuples):
        raise InputError(
            "network.tuples needs lists such as [[0,1,2,3],[4,5,6,7]], each of different "
            f"features. {game.name} has those from 0 to {len(rounded) - 1}."
        )
    count = sum(math.prod(rounded[feature] for feature in own) for own in tuples)
    if count > MAX_ENTRIES:
        raise InputError(
            f"The tables would have {count:,} entries, and the limit is {MAX_ENTRIES:,}. "
            "Give shorter network.tuples, or fewer."
        )
    return int(count)


class Tables(NamedTuple):
    lookups: Lookups
    weights: Floats  # (entries,)
    offset: float  # what is added to every sum, and so the value of an afterstate never seen


@allocating
def room_for_entries(tables: Tables, afterstates: int) -> Array:
    return np.zeros((afterstates, len(tables.lookups.terms) * LANES), np.uint32)


@merged
def find_entries(tables: Tables, features: Bytes, entries: Array) -> None:
    """Number one afterstate's entries, and send for them."""
    for group in range(len(tables.lookups.terms)):
        add_terms(tables.lookups.terms[group], features, entries[group * LANES :])
    for lookup in range(tables.lookups.size):
        prefetch(tables.weights, entries[lookup])


@merged
def value_of(tables: Tables, entries: Array) -> np.float32:
    """In four sums, since each addition to one has to wait for the last."""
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
    values, entries = np.empty(len(features), np.float32), room_for_entries(tables, AHEAD)
    for index in range(len(features) + AHEAD):
        if index >= AHEAD:
            values[index - AHEAD] = value_of(tables, entries[index % AHEAD])
        if index < len(features):
            find_entries(tables, features[index], entries[index % AHEAD])
    return values
