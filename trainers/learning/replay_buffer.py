"""The replay buffer: a ring of transitions, with one array for each column."""

from collections.abc import Callable, Mapping

import numpy as np

from sparring.core.arrays import Array, Ints
from sparring.core.background import Background
from sparring.infra.signals import defer_signals

SWAP_BYTES = 2**20  # of a column, moved at a time
HEADROOM = 8  # one part in so many of the ring can be written while the rest is being saved


class ReplayBuffer:
    """The buffer may take most of a machine's memory, so it is saved and loaded without a copy."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._columns: dict[str, Array] = {}
        self._added = 0
        self._saving, self._free_until = Background(), 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, columns: Mapping[str, Array]) -> None:
        """Add transitions, in place of the oldest once the replay is full."""
        count = min(len(next(iter(columns.values()))), self._capacity)
        if self._saving.is_busy and self._added + count > self._free_until:
            self._saving.wait()
        rows = (self._added + np.arange(count)) % self._capacity
        for key, column in columns.items():
            held = self._columns.get(key, column[:0])
            shape = max(column.shape[1:], held.shape[1:])  # lists of actions differ in width
            if held.shape != (self._capacity, *shape):
                self._columns[key] = held = _enlarged(held[: len(self)], self._capacity, shape)
            newest = column[-count:]
            held[rows] = newest if newest.shape[1:] == shape else _enlarged(newest, count, shape)
        self._added += count

    def take(self, ages: Ints) -> dict[str, Array]:
        """Return the transitions at these ages; 0 is the newest."""
        rows = (self._added - 1 - ages) % self._capacity
        return {key: column.take(rows, axis=0) for key, column in self._columns.items()}

    def spaced_ages(self, fresh: int, reuse: int, random: np.random.Generator) -> Ints:
        """Return the shuffled ages of a batch, after `fresh` transitions have been added.

        A transition is in the batch when it passes each of `reuse` evenly spaced ages, and so
        never more often than that.
        """
        marks = np.arange(reuse) * (self._capacity // reuse)
        ages = (marks[:, None] + np.arange(fresh)).ravel()
        return random.permutation(ages[ages < len(self)])

    def metrics(self, ages: Ints, fresh: int) -> dict[str, float]:
        """Return what to log about a batch of these ages, after `fresh` transitions were added."""
        metrics = {"size": len(self), "age": ages.mean(), "reuse": len(ages) / fresh}
        return {f"replay_{name}": float(value) for name, value in metrics.items()}

    def contents(self) -> dict[str, Array]:
        """Return read-only views of all transitions, oldest first, valid until the next `add`."""
        self._saving.wait()
        if self._added > self._capacity:
            with defer_signals():
                for column in self._columns.values():
                    _rotate(column, self._added % self._capacity)
                self._added = self._capacity
        views = {key: column[: len(self)] for key, column in self._columns.items()}
        for view in views.values():
            view.flags.writeable = False
        return views

    def save_in_background(self, write: Callable[[dict[str, Array]], None]) -> None:
        """Call `write` in a thread, with all but the transitions that are about to be replaced.

        `add` waits for it only if it comes to the rows that are being written.
        """
        columns, spare = self.contents(), self._capacity - len(self)
        skipped = max(self._capacity // HEADROOM - spare, 0)
        self._free_until = self._added + spare + skipped
        self._saving.start(lambda: write({key: rows[skipped:] for key, rows in columns.items()}))

    def wait_until_saved(self) -> None:
        self._saving.wait()

    def load(self, columns: Mapping[str, Array]) -> None:
        """Replace the contents with these transitions, oldest first, taking over their arrays."""
        self._columns, self._added = {}, 0
        for key, column in columns.items():
            newest = column[-self._capacity :]
            is_usable = len(newest) == len(column) and column.flags.writeable
            self._columns[key], self._added = newest if is_usable else newest.copy(), len(newest)


def _enlarged(column: Array, rows: int, shape: tuple[int, ...]) -> Array:
    """Return a copy with room for `rows`, in which any list of actions is padded with -1.

    The spare rows take no memory until they are written.
    """
    larger = np.zeros((rows, *shape), column.dtype)
    if column.shape[1:] != shape:
        larger[: len(column)] = -1
    larger[tuple(map(slice, column.shape))] = column
    return larger


def _rotate(column: Array, first: int) -> None:
    """Rotate a column in place, by three reversals, so that the row `first` comes first."""
    step = max(SWAP_BYTES // max(column[:1].nbytes, 1), 1)
    for part in (column[:first], column[first:], column):
        half = len(part) // 2
        front, back = part[:half], part[::-1][:half]
        for start in range(0, half, step):
            rows = slice(start, start + step)
            front[rows], back[rows] = back[rows].copy(), front[rows].copy()
