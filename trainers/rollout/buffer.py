"""The rollout buffer: the learning policy's decisions, until enough of what follows is known.

Each seat of each game has its own trajectory. A decision is rewarded with whatever its seat is paid
until that seat's next one, whoever moves in between. So one rule serves alternating turns, repeated
turns, simultaneous moves and single players, and the loser's last move carries the loss.

The newest decisions of a trajectory only give the values to bootstrap from, and wait for the next
batch.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Array, Bools, Floats, Ints
from sparring.core.jit import allocating, compiled

NONE = -1
# In place of a successor. The end of a TRUNCATED trajectory is bootstrapped from, and not learned.
PENDING, TERMINATED, TRUNCATED = -1, -2, -3

ColumnBatch = dict[str, Array]
"""Arrays with a row for each step, by RLlib's column names."""


class Trajectories(NamedTuple):
    """Interleaved trajectories, with one entry for each decision."""

    columns: ColumnBatch
    rewards: Floats
    successors: Ints
    """The index of the same seat's next decision, which is always a later one."""
    ready: Bools
    """Whether the decision is to be learned from now."""


class RolloutBuffer:
    def __init__(self, games: int, seats: int, horizon: int = 1) -> None:
        """A decision is ready once it has `horizon` successors, or its game is over."""
        self._horizon = horizon
        self._newest = np.full((games, seats), NONE)
        self._lengths = np.zeros((games, seats), np.int64)
        self._parts: list[Mapping[str, Array]] = []
        self._size = self._truncated = 0
        self._rewards = np.zeros(0)
        self._successors = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return self._size

    @property
    def ready(self) -> int:
        """The number of decisions that are ready to learn from."""
        return self._size - self._truncated - int(np.minimum(self._lengths, self._horizon).sum())

    def add(self, rows: Ints, seats: Ints, columns: Mapping[str, Array]) -> None:
        """Add a decision for each of these games and seats."""
        if self._size + len(rows) > len(self._rewards):
            capacity = 2 * (self._size + len(rows))
            self._rewards = np.resize(self._rewards, capacity)
            self._successors = np.resize(self._successors, capacity)
        _link(self._newest, self._successors, self._rewards, rows, seats, self._size)
        self._lengths[rows, seats] += 1
        self._parts.append(columns)
        self._size += len(rows)

    def add_rewards(self, rewards: Floats) -> None:
        """Credit one step's rewards, (games, seats), to each seat's newest decision."""
        _credit(self._newest, self._rewards, rewards)

    def end(self, rows: Ints, truncated: Bools | bool = False) -> None:
        """End the trajectories of these games. `truncated` marks the seats that a limit stopped."""
        newest = self._newest[rows]
        ends = np.where(truncated, TRUNCATED, np.full_like(newest, TERMINATED))[newest != NONE]
        self._successors[newest[newest != NONE]] = ends
        self._truncated += int((ends == TRUNCATED).sum())
        self._newest[rows], self._lengths[rows] = NONE, 0

    def take(self, count: int) -> Trajectories:
        """Return all decisions, with the oldest `count` ready ones marked, and drop those."""
        columns = concat_columns(self._parts)
        rewards, successors = self._rewards[: self._size], self._successors[: self._size]
        depths = np.empty(self._size, np.int64)
        _count_successors(successors, self._horizon, depths)
        kept = depths < self._horizon
        ready = ~kept & (successors != TRUNCATED)
        if len(surplus := np.flatnonzero(ready)[count:]):
            kept[surplus[0] :], ready[surplus[0] :] = True, False

        new_indices, links = np.cumsum(kept) - 1, successors[kept]
        self._parts = [{key: column[kept] for key, column in columns.items()}]
        self._rewards = rewards[kept]
        self._successors = np.where(links < 0, links, new_indices[links.clip(0)])
        self._newest = np.where(self._newest == NONE, NONE, new_indices[self._newest])
        self._size, self._truncated = len(links), int((links == TRUNCATED).sum())
        return Trajectories(columns, rewards, successors, ready)


def concat_columns(parts: Sequence[Mapping[str, Array]]) -> ColumnBatch:
    """Return the batches end to end. Lists of actions are padded to the widest."""
    columns = {}
    for key in parts[0]:
        arrays = [part[key] for part in parts]
        if len({array.shape[1:] for array in arrays}) == 1:
            columns[key] = np.concatenate(arrays)
            continue
        ends = np.cumsum([len(array) for array in arrays])
        width = max(array.shape[1] for array in arrays)
        columns[key] = np.full((ends[-1], width), NONE, arrays[0].dtype)
        for array, end in zip(arrays, ends, strict=True):
            columns[key][end - len(array) : end, : array.shape[1]] = array
    return columns


@allocating
def gae(rewards: Floats, values: Floats, successors: Ints, gamma: float, lambda_: float) -> Floats:
    """Return generalised advantage estimates (Schulman et al., 2016), along every trajectory."""
    advantages = np.zeros_like(values)
    for decision in range(len(successors) - 1, -1, -1):
        successor = successors[decision]
        if successor == TERMINATED:
            advantages[decision] = rewards[decision] - values[decision]
        elif successor >= 0:
            future = values[successor] + lambda_ * advantages[successor]
            advantages[decision] = rewards[decision] + gamma * future - values[decision]
    return advantages


@compiled
def _link(
    newest: Ints, successors: Ints, rewards: Floats, rows: Ints, seats: Ints, start: int
) -> None:
    for index in range(len(rows)):
        decision, previous = start + index, newest[rows[index], seats[index]]
        if previous != NONE:
            successors[previous] = decision
        newest[rows[index], seats[index]] = decision
        successors[decision], rewards[decision] = PENDING, 0.0


@compiled
def _credit(newest: Ints, totals: Floats, rewards: Floats) -> None:
    for row in range(newest.shape[0]):
        for seat in range(newest.shape[1]):
            if newest[row, seat] != NONE:
                totals[newest[row, seat]] += rewards[row, seat]


@compiled
def _count_successors(successors: Ints, horizon: int, depths: Ints) -> None:
    """Write how many successors each decision has. After an end, that is as many as are needed."""
    for decision in range(len(successors) - 1, -1, -1):
        successor = successors[decision]
        if successor >= 0:
            depths[decision] = depths[successor] + 1
        else:
            depths[decision] = 0 if successor == PENDING else horizon
