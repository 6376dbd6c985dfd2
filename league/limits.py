"""Upper limits on the numbers of players, games and workers, and their checks."""

import numpy as np

from sparring.core.errors import InputError

MAX_PLAYERS = 1_000  # in a tournament
MAX_RATED = 5_000  # in one fit, whose matrices have a cell for every pair
MAX_COMPARED = 64  # runs in one report
MAX_GAMES = 10_000_000  # in all
MAX_WORKERS = 4_096


def check_count(what: str, count: object, minimum: int, maximum: int) -> int:
    """Return `count` as an int if it is a whole number in the range, as `1e3` may be."""
    number = count if isinstance(count, int | float | np.integer) else np.nan
    if isinstance(count, bool) or not minimum <= number <= maximum or number % 1:
        raise InputError(f"{what} must be from {minimum:,} to {maximum:,}, not {count!r}.")
    return int(number)


def check_workers(workers: object) -> int:
    return check_count("The number of workers", workers, 0, MAX_WORKERS)
