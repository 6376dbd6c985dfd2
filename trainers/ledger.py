"""The learning policy's decisions, kept until their advantages are known.

Each seat of each game is a chain of decisions. A decision earns whatever its seat is paid until
that seat's next one, whoever moves in between. So one rule serves alternating turns, repeated
turns, simultaneous moves and single players, and the loser's last move carries the loss.

A seat's newest decision has no successor yet. It lends its value to the one before, and waits for
the next batch.
"""

from collections.abc import Mapping

import numpy as np
from ray.rllib.core.columns import Columns

from sparring.envs.arrays import Array, Floats, Ints
from sparring.envs.compiled import compiled

NONE = -1
OPEN, ENDED = -1, -2  # in place of a successor


class Ledger:
    def __init__(self, games: int, seats: int, gamma: float, gae_lambda: float) -> None:
        self._gamma, self._lambda = gamma, gae_lambda
        self._newest = np.full((games, seats), NONE)
        self._parts: list[Mapping[str, Array]] = []
        self._size = 0
        self._rewards = np.zeros(0)
        self._successors = np.zeros(0, np.int64)

    @property
    def ready(self) -> int:
        """How many decisions `drain` would return."""
        return self._size - int(np.count_nonzero(self._newest != NONE))

    def record(self, rows: Ints, seats: Ints, columns: Mapping[str, Array]) -> None:
        """Add a decision for each row and seat. The columns must include VF_PREDS."""
        if self._size + len(rows) > len(self._rewards):
            capacity = 2 * (self._size + len(rows))
            self._rewards = np.resize(self._rewards, capacity)
            self._successors = np.resize(self._successors, capacity)
        _link(self._newest, self._successors, self._rewards, rows, seats, self._size)
        self._parts.append(columns)
        self._size += len(rows)

    def pay(self, rewards: Floats) -> None:
        """Credit one step's rewards, (games, seats)."""
        _pay(self._newest, self._rewards, rewards)

    def close(self, rows: Ints, final_values: Floats) -> None:
        """End the games in `rows`. `final_values`, (rows, seats), are 0 except at a truncation."""
        newest = self._newest[rows]
        moved = newest != NONE
        self._rewards[newest[moved]] += self._gamma * final_values[moved]
        self._successors[newest[moved]] = ENDED
        self._newest[rows] = NONE

    def drain(self) -> dict[str, Array]:
        """Take out the decisions that are ready, with their ADVANTAGES and VALUE_TARGETS."""
        columns = {
            key: np.concatenate([part[key] for part in self._parts]) for key in self._parts[0]
        }
        values, successors = columns[Columns.VF_PREDS], self._successors[: self._size]
        advantages = np.zeros_like(values)
        _estimate(self._rewards, values, successors, self._gamma, self._lambda, advantages)
        ready = successors != OPEN
        batch = {key: column[ready] for key, column in columns.items()}
        batch[Columns.ADVANTAGES] = advantages[ready]
        batch[Columns.VALUE_TARGETS] = advantages[ready] + values[ready]

        waiting = self._newest != NONE
        kept = self._newest[waiting]
        self._parts = [{key: column[kept] for key, column in columns.items()}]
        self._size = len(kept)
        self._rewards[: self._size] = self._rewards[kept]
        self._successors[: self._size] = OPEN
        self._newest[waiting] = np.arange(self._size)
        return batch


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
def _estimate(
    rewards: Floats, values: Floats, successors: Ints, gamma: float, decay: float, out: Floats
) -> None:
    """Generalised advantage estimation (Schulman et al., 2016), backwards along every chain."""
    for decision in range(len(successors) - 1, -1, -1):
        successor = successors[decision]
        if successor == ENDED:
            out[decision] = rewards[decision] - values[decision]
        elif successor != OPEN:
            future = values[successor] + decay * out[successor]
            out[decision] = rewards[decision] + gamma * future - values[decision]
