"""A cache of a network's evaluations, by observation and legal actions.

Many leaves are positions that another tree, another line or the last move's search has reached.
The cache spares those forward passes, as keeping subtrees would, but leaves each search as it is:
a move still depends on its turn alone.
"""

from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Array, Bytes, Floats, Ints
from sparring.core.intrinsics import prefetch
from sparring.core.jit import allocating, compiled, inline
from sparring.core.seeds import mix
from sparring.players.search.base import Evaluate

CACHE_BYTES = 2**23
EMPTY = -1  # which no key is, nor any index


class Entries(NamedTuple):
    """A direct-mapped table, whose size is a power of 2."""

    keys: Ints  # (entries,)
    outputs: Floats  # (entries, 1 + most legal): the value, and then the logits


class EvaluationCache:
    """An `Evaluate` that asks the given one once for each position.

    It must not outlive the weights. Logits beyond a row's legal actions mean nothing.
    """

    def __init__(self, evaluate: Evaluate, most_legal: int) -> None:
        self._evaluate = evaluate
        count = 1 << max(CACHE_BYTES // (8 + 4 * (1 + most_legal)), 1).bit_length() - 1
        self._entries = Entries(
            np.full(count, EMPTY), np.empty((count, 1 + most_legal), np.float32)
        )

    def __call__(self, observations: Array, legal: Array) -> tuple[Floats, Floats]:
        if legal.shape[1] >= self._entries.outputs.shape[1]:  # compiled code checks no bounds
            return self._evaluate(observations, legal)
        raw = np.ascontiguousarray(observations).reshape(len(legal), -1).view(np.uint8)
        legal = np.ascontiguousarray(legal, np.int32)
        keys = _keys(raw, legal)
        logits, values = np.empty(legal.shape, np.float32), np.empty(len(legal), np.float32)
        missed, sources = _look_up(self._entries, keys, logits, values)
        if len(missed):
            inputs = observations.take(missed, axis=0), legal.take(missed, axis=0)
            fresh_logits, fresh_values = map(np.ascontiguousarray, self._evaluate(*inputs))
            _store(self._entries, keys, sources, fresh_logits, fresh_values, logits, values)
        return logits, values


@allocating
def _keys(observations: Bytes, legal: Array) -> Ints:
    """Return a hash of 62 bits for each row."""
    keys, whole = np.empty(len(legal), np.int64), observations.shape[1] // 8 * 8
    for row in range(len(keys)):
        key = 0
        for index, word in enumerate(observations[row, :whole].view(np.int64)):
            key ^= _hashed(word, index)
        for index in range(whole, observations.shape[1]):
            key ^= mix(index, observations[row, index])
        for slot, action in enumerate(legal[row]):
            key ^= _hashed(action, -1 - slot) if action >= 0 else 0
        keys[row] = key
    return keys


@inline
def _hashed(word: int, place: int) -> int:
    """Hash a word with its place. Unlike a chain of hashes, these can be worked out at once."""
    return mix(word ^ mix(0, place), 0)


@allocating
def _look_up(entries: Entries, keys: Ints, logits: Floats, values: Floats) -> tuple[Ints, Ints]:
    """Write the outputs that are cached, and return the first row of each position that is not.

    Also return each row's index among those, or EMPTY if it was cached.
    """
    for key in keys:
        prefetch(entries.keys, key & len(entries.keys) - 1)
    missed, sources, count = np.empty(len(keys), np.int64), np.full(len(keys), EMPTY), 0
    seen = np.full(4 * len(keys) + 1, EMPTY)  # a hash table of indices into `missed`
    for row, key in enumerate(keys):
        entry = key & len(entries.keys) - 1
        if entries.keys[entry] == key:
            values[row] = entries.outputs[entry, 0]
            _copy(entries.outputs[entry, 1:], logits[row], logits.shape[1])
            continue
        place = (key >> 32) * len(seen) >> 30
        if seen[place] == EMPTY or keys[missed[seen[place]]] != key:
            seen[place], missed[count] = count, row
            count += 1
        sources[row] = seen[place]
    return missed[:count], sources


@compiled
def _store(
    entries: Entries,
    keys: Ints,
    sources: Ints,
    fresh_logits: Floats,
    fresh_values: Floats,
    logits: Floats,
    values: Floats,
) -> None:
    """Hand the fresh evaluations to the rows that wait for them, and to the cache."""
    for row, source in enumerate(sources):
        if source != EMPTY:
            entry = keys[row] & len(entries.keys) - 1
            entries.keys[entry] = keys[row]
            values[row] = entries.outputs[entry, 0] = fresh_values[source]
            _copy(fresh_logits[source], logits[row], logits.shape[1])
            _copy(fresh_logits[source], entries.outputs[entry, 1:], logits.shape[1])


@inline
def _copy(source: Floats, target: Floats, count: int) -> None:
    for index in range(count):
        target[index] = source[index]
