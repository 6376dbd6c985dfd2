"""The replay buffer, a ring of steps with one array for each column, and an algorithm with one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from ray.rllib.core.columns import Columns

from sparring.envs.arrays import Array, Ints
from sparring.trainers.gradients import GradientDescent


class Replay:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._columns: dict[str, Array] = {}
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, columns: Mapping[str, Array]) -> None:
        """Take in transitions, in place of the oldest."""
        count = min(len(next(iter(columns.values()))), self._capacity)
        places = (self._added + np.arange(count)) % self._capacity
        for key, column in columns.items():
            if key not in self._columns:
                self._columns[key] = np.zeros((self._capacity, *column.shape[1:]), column.dtype)
            if column.shape[1:] != self._columns[key].shape[1:]:  # lists of actions
                width = max(column.shape[1], self._columns[key].shape[1])
                column, self._columns[key] = (
                    _padded(a, width) for a in (column, self._columns[key])
                )
            self._columns[key][places] = column[-count:]
        self._added += count

    def take(self, ages: Ints) -> dict[str, Array]:
        """The transitions that so many others have come after."""
        places = (self._added - 1 - ages) % self._capacity
        return {key: column.take(places, axis=0) for key, column in self._columns.items()}

    def contents(self) -> dict[str, Array]:
        """Oldest first, as `add` would take them."""
        return self.take(np.arange(len(self))[::-1])


class Replaying(GradientDescent):
    def setup(self, config: Any) -> None:
        super().setup(config)
        self.replay = Replay(config.settings.learning.capacity)

    def revisit(
        self, columns: dict[str, Array], reuse: int
    ) -> tuple[dict[str, Array], dict[str, float], np.random.Generator]:
        """Add fresh steps. Returns a shuffled batch, figures to log, and this iteration's dice.

        A step is in the batch when it passes each of `reuse` ages, and so never more often.
        """
        settings, fresh = self.config.settings, len(columns[Columns.OBS])
        self.replay.add(columns)
        marks = np.arange(reuse) * (settings.learning.capacity // reuse)
        ages = (marks[:, None] + np.arange(fresh)).ravel()
        random = np.random.default_rng([settings.seed, self.steps])
        ages = random.permutation(ages[ages < len(self.replay)])
        return self.replay.take(ages), self.replay_figures(ages, fresh), random

    def replay_figures(self, ages: Ints, fresh: int) -> dict[str, float]:
        """For an iteration that played `fresh` steps, and learns from those of these ages."""
        figures = {"size": len(self.replay), "age": ages.mean(), "reuse": len(ages) / fresh}
        return {f"replay_{name}": float(figure) for name, figure in figures.items()}

    def memory(self) -> dict[str, Array]:
        return self.replay.contents()

    def load_memory(self, memory: Mapping[str, Array]) -> None:
        self.replay.add(memory)


def _padded(lists: Array, width: int) -> Array:
    if lists.shape[1] == width:
        return lists
    return np.pad(lists, ((0, 0), (0, width - lists.shape[1])), constant_values=-1)
