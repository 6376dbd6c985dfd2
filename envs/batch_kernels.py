"""The Numba kernels of `Batch`, which check actions and turn legal actions into masks and lists.

`legal` is (n, seats, most_legal) and `counts` is (n, seats), as in `Batch`.
"""

import numpy as np

from sparring.core.arrays import Array, Bools, Ints
from sparring.core.jit import allocating, compiled


@compiled
def actions_in_space(actions: Ints, counts: Ints, action_count: int) -> bool:
    """Return whether every seat that must act has an action from 0 to `action_count - 1`."""
    for row in range(len(actions)):
        for seat in range(actions.shape[1]):
            if counts[row, seat] and not 0 <= actions[row, seat] < action_count:
                return False
    return True


@compiled
def check_indices(counts: Ints, rows: Ints, seats: Ints) -> None:
    """Raise if a row or seat from Python is out of range, since compiled code checks no bounds."""
    if len(rows) != len(seats):
        raise ValueError("There must be one seat for each row.")
    for index in range(len(rows)):
        if not (0 <= rows[index] < counts.shape[0] and 0 <= seats[index] < counts.shape[1]):
            raise IndexError("The batch has no such row or seat.")


@compiled
def fill_masks(legal: Ints, counts: Ints, rows: Ints, seats: Ints, out: Bools) -> None:
    """Set the entries of the legal actions in `out`, (len(rows), action count)."""
    check_indices(counts, rows, seats)
    for index in range(len(rows)):
        row, seat = rows[index], seats[index]
        for entry in range(counts[row, seat]):
            out[index, legal[row, seat, entry]] = True


@allocating
def padded_actions(legal: Ints, counts: Ints, rows: Ints, seats: Ints) -> Array:
    """Return the legal actions as int32, padded with -1: (len(rows), longest list)."""
    check_indices(counts, rows, seats)
    width = 1
    for index in range(len(rows)):
        width = max(width, counts[rows[index], seats[index]])
    lists = np.full((len(rows), width), -1, np.int32)
    for index in range(len(rows)):
        row, seat = rows[index], seats[index]
        for entry in range(counts[row, seat]):
            lists[index, entry] = legal[row, seat, entry]
    return lists


@compiled
def actions_are_legal(actions: Ints, legal: Ints, counts: Ints) -> bool:
    """Return whether every seat that must act has one of its legal actions."""
    for row in range(len(actions)):
        for seat in range(actions.shape[1]):
            found = counts[row, seat] == 0
            for entry in range(counts[row, seat]):
                found |= legal[row, seat, entry] == actions[row, seat]
            if not found:
                return False
    return True


@compiled
def scatter_legal(actions: Ints, counts: Ints, rows: Ints, legal: Ints) -> None:
    """Deal the `actions` of these rows, which lie end to end by row and seat, out to `legal`."""
    index = 0
    for row in rows:
        for seat in range(counts.shape[1]):
            for entry in range(counts[row, seat]):
                legal[row, seat, entry] = actions[index]
                index += 1
