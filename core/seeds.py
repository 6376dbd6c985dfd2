"""Counter-based random numbers: every draw is a pure function of a seed.

Every game and every move has a seed of its own, so what happens in one does not depend on which
others share its batch or its worker. The hash is SplitMix64 (Steele, Lea and Flood, 2014).
"""

import numpy as np
from numpy.typing import ArrayLike

from sparring.core.arrays import Ints
from sparring.core.errors import InputError
from sparring.core.jit import compiled

SEED_BITS = 62  # leaves room in an int64 to count upwards from any seed
MAX_SEED = 2**SEED_BITS - 1


@compiled
def mix(seed: int, salt: int) -> int:
    """Hash `seed` and `salt` into a new seed, like JAX's `fold_in`."""
    bits = np.uint64(seed) + (np.uint64(salt) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(64 - SEED_BITS)))


@compiled
def random_int(seed: int, count: int) -> int:
    """Return a uniform integer in [0, count), for a count under 2**31."""
    # Scaling the top 32 bits avoids a division.
    return ((mix(seed, 0) >> (SEED_BITS - 32)) * count) >> 32


@compiled
def random_float(seed: int) -> float:
    """Return a uniform float in [0, 1)."""
    return (mix(seed, 0) >> (SEED_BITS - 53)) / 2.0**53


def derive(seed: ArrayLike, *salts: ArrayLike) -> Ints:
    """Return seeds of shape (n,), by applying `mix` with each salt in turn, with broadcasting."""
    seeds = np.empty(np.broadcast(seed, *salts).size, np.int64)
    seeds[:] = seed
    column = np.empty_like(seeds)
    for salt in salts:
        column[:] = salt
        _mix_in_place(seeds, column)
    return seeds


def check_seed(seed: int) -> int:
    """Return `seed` as an int, or raise `InputError` if it is not a valid seed."""
    if not (isinstance(seed, int | np.integer) and 0 <= seed <= MAX_SEED):
        raise InputError(f"The seed must be a whole number from 0 to {MAX_SEED}, not {seed!r}.")
    return int(seed)


@compiled
def _mix_in_place(seeds: Ints, salts: Ints) -> None:
    for index in range(len(seeds)):
        seeds[index] = mix(seeds[index], salts[index])
