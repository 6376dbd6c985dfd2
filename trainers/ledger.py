"""The learning policy's decisions, kept until enough of what follows them is known.

Each seat of each game is a chain of decisions. A decision earns whatever its seat is paid until
that seat's next one, whoever moves in between. So one rule serves alternating turns, repeated
turns, simultaneous moves and single players, and the loser's last move carries the loss.

The newest decisions of a chain only lend their values to those before, and wait for the next batch.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sparring.envs.arrays import Array, Bools, Floats, Ints
from sparring.envs.compiled import allocating, compiled

NONE = -1
# In place of a successor. The end of a CUT chain lends its value, and is never learned from.
OPEN, ENDED, CUT = -1, -2, -3


class Chains(NamedTuple):
    """One entry for each decision. A successor comes after its predecessor."""

    columns: dict[str, Array]
    rewards: Floats
    successors: Ints
    ready: Bools
    """Those to learn from now."""


class Ledger:
    def __init__(self, games: int, seats: int, horizon: int = 1) -> None:
        """A decision is ready once it has `horizon` successors, or its game is over."""
        self._horizon = horizon
        self._newest = np.full((games, seats), NONE)
        self._lengths = np.zeros((games, seats), np.int64)
        self._parts: list[Mapping[str, Array]] = []
        self._size = self._cut = 0
        self._rewards = np.zeros(0)
        self._successors = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return self._size

    @property
    def ready(self) -> int:
        """How many decisions are."""
        return self._size - self._cut - int(np.minimum(self._lengths, self._horizon).sum())

    def record(self, rows: Ints, seats: Ints, columns: Mapping[str, Array]) -> None:
        """Add a decision for each row and seat."""
        if self._size + len(rows) > len(self._rewards):
            capacity = 2 * (self._size + len(rows))
            self._rewards = np.resize(self._rewards, capacity)
            self._successors = np.resize(self._successors, capacity)
        _link(self._newest, self._successors, self._rewards, rows, seats, self._size)
        self._lengths[rows, seats] += 1
        self._parts.append(columns)
        self._size += len(rows)

    def pay(self, rewards: Floats) -> None:
        """Credit one step's rewards, (games, seats)."""
        _pay(self._newest, self._rewards, rewards)

    def close(self, rows: Ints, cut: Bools | bool = False) -> None:
        """End the chains of the games in `rows`. `cut` marks the seats that a limit stopped."""
        newest = self._newest[rows]
        endings = np.where(cut, CUT, np.full_like(newest, ENDED))[newest != NONE]
        self._successors[newest[newest != NONE]] = endings
        self._cut += int((endings == CUT).sum())
        self._newest[rows], self._lengths[rows] = NONE, 0

    def drain(self) -> Chains:
        """All the decisions. Only those that still wait stay in the ledger."""
        columns = joined(self._parts)
        rewards, successors = self._rewards[: self._size], self._successors[: self._size]
        depths = np.empty(self._size, np.int64)
        _measure(successors, self._horizon, depths)
        waiting = depths < self._horizon

        places = np.cumsum(waiting) - 1
        self._parts = [{key: column[waiting] for key, column in columns.items()}]
        self._rewards = rewards[waiting]
        self._successors = np.where(successors == OPEN, OPEN, places[successors.clip(0)])[waiting]
        self._newest = np.where(self._newest == NONE, NONE, places[self._newest])
        self._size, self._cut = len(self._rewards), 0
        return Chains(columns, rewards, successors, ~waiting & (successors != CUT))


def joined(parts: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """Batches of columns, end to end. Lists of actions are padded to the widest."""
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
def advantages(
    rewards: Floats, values: Floats, successors: Ints, gamma: float, decay: float
) -> Floats:
    """Generalised advantage estimation (Schulman et al., 2016), backwards along every chain."""
    gains = np.zeros_like(values)
    for decision in range(len(successors) - 1, -1, -1):
        successor = successors[decision]
        if successor == ENDED:
            gains[decision] = rewards[decision] - values[decision]
        elif successor >= 0:
            future = values[successor] + decay * gains[successor]
            gains[decision] = rewards[decision] + gamma * future - values[decision]
    return gains


@compiled
def _link(
    newest: Ints, successors: Ints, rewards: Floats, rows: Ints, seats: Ints, start: int
) -> None:
    for index in range(len(rows)):
        decision, previous = start + index, newest[rows[index], seats[index]]
        if previous != NONE:
            successors[previous] = decision
        newest[rows[index], seats[index]] = decision
        successors[decision], rewards[decision] = OPEN, 0.0


@compiled
def _pay(newest: Ints, earned: Floats, rewards: Floats) -> None:
    for row in range(newest.shape[0]):
        for seat in range(newest.shape[1]):
            if newest[row, seat] != NONE:
                earned[newest[row, seat]] += rewards[row, seat]


@compiled
def _measure(successors: Ints, horizon: int, depths: Ints) -> None:
    """How many successors each decision has. A closed chain has as many as are needed."""
    for decision in range(len(successors) - 1, -1, -1):
        successor = successors[decision]
        if successor >= 0:
            depths[decision] = depths[successor] + 1
        else:
            depths[decision] = 0 if successor == OPEN else horizon
