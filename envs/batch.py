"""Many games of one variant, stepped in one call."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from sparring.envs.arrays import Array, Bools, Floats, Ints
from sparring.envs.compiled import allocating, compiled
from sparring.envs.state import ENDING, MOVERS, NOBODY, SCORE, STEPS, TRUNCATED

if TYPE_CHECKING:
    from sparring.envs.game import Game


class Batch(ABC):
    """`n` games side by side. A finished game stays as it is until it is reset."""

    def __init__(self, game: "Game", states: Ints) -> None:
        self.game = game
        self.states = np.array(states, np.int64, order="C")
        self.legal = np.zeros((len(self), game.seats, game.most_legal), np.int64)
        """Each seat's legal actions, in the first `legal_counts` places."""
        self.legal_counts = np.zeros((len(self), game.seats), np.int64)
        """0 for a seat that is not to act."""
        self._action_count = game.action_count
        space = game.observation_space
        self._observation_shape, self._observation_type = space.shape, space.dtype

    def __len__(self) -> int:
        return len(self.states)

    @property
    def over(self) -> Bools:
        return np.equal(self.states[:, MOVERS], NOBODY)

    @property
    def truncated(self) -> Bools:
        return np.not_equal(self.states[:, TRUNCATED], 0)

    @property
    def steps(self) -> Ints:
        return self.states[:, STEPS]

    @property
    def scores(self) -> Array:
        """The result for seat 0 (+1, 0, -1), or with one seat the game's own score."""
        return self.states[:, SCORE]

    def ending(self, row: int) -> str:
        """Why a finished game ended."""
        return self.game.endings[int(self.states[row, ENDING])]

    def waiting(self) -> tuple[Ints, Ints]:
        """The rows and seats of all the decisions that the next step needs."""
        rows, seats = np.divmod(np.flatnonzero(self.legal_counts), self.game.seats)
        return rows, seats

    def retired(self, rows: Ints) -> Bools:
        """Which seats, (len(rows), seats), had really finished when a limit stopped these games."""
        return np.zeros((len(rows), self.game.seats), np.bool_)

    @abstractmethod
    def uncut(self, rows: Ints) -> "Batch":
        """The truncated games in `rows`, to be looked at as if no limit had stopped them."""

    @abstractmethod
    def reset(self, rows: Ints, seeds: Ints) -> None:
        """Start new games in `rows`."""

    def step(self, actions: Ints) -> Floats:
        """Play `actions`, (n, seats), and return the rewards, (n, seats).

        Only the entries of seats that must act are read. If one of those is outside the action
        space, this raises `ValueError` and no game changes.
        """
        if actions.shape != self.legal_counts.shape or actions.dtype.kind not in "iu":
            raise ValueError(f"Actions must be integers of shape {self.legal_counts.shape}.")
        actions = np.ascontiguousarray(actions, np.int64)
        if not _in_space(actions, self.legal_counts, self._action_count):
            raise ValueError(f"An action must be from 0 to {self._action_count - 1}.")
        rewards = np.zeros(actions.shape)
        self._advance(actions, rewards)
        return rewards

    def observe(self, rows: Ints, seats: Ints) -> Array:
        """What each seat sees of its game: (len(rows), *observation shape)."""
        observations = np.zeros((len(rows), *self._observation_shape), self._observation_type)
        _check_indices(self.legal_counts, rows, seats)
        if len(rows):
            self._show(rows, seats, observations)
        return observations

    def listed(self, rows: Ints, seats: Ints) -> Array:
        """Each seat's legal actions, padded with -1 to the longest list: (len(rows), k)."""
        return _list(self.legal, self.legal_counts, rows, seats)

    def masks(self, rows: Ints, seats: Ints) -> Bools:
        """Which actions each seat may take: (len(rows), action count)."""
        masks = np.zeros((len(rows), self._action_count), np.bool_)
        _mask(self.legal, self.legal_counts, rows, seats, masks)
        return masks

    @abstractmethod
    def _advance(self, actions: Ints, rewards: Floats) -> None:
        """`step`, once the actions are checked."""

    @abstractmethod
    def _show(self, rows: Ints, seats: Ints, observations: Array) -> None:
        """`observe`, into zeroed memory."""


@compiled
def _in_space(actions: Ints, counts: Ints, action_count: int) -> bool:
    for row in range(len(actions)):
        for seat in range(actions.shape[1]):
            if counts[row, seat] and not 0 <= actions[row, seat] < action_count:
                return False
    return True


@compiled
def _check_indices(counts: Ints, rows: Ints, seats: Ints) -> None:
    """Compiled code checks no bounds, so what comes from Python is checked here."""
    if len(rows) != len(seats):
        raise ValueError("There must be one seat for each row.")
    for index in range(len(rows)):
        if not (0 <= rows[index] < counts.shape[0] and 0 <= seats[index] < counts.shape[1]):
            raise IndexError("The batch has no such row or seat.")


@compiled
def _mask(legal: Ints, counts: Ints, rows: Ints, seats: Ints, out: Bools) -> None:
    _check_indices(counts, rows, seats)
    for index in range(len(rows)):
        row, seat = rows[index], seats[index]
        for place in range(counts[row, seat]):
            out[index, legal[row, seat, place]] = True


@allocating
def _list(legal: Ints, counts: Ints, rows: Ints, seats: Ints) -> Array:
    _check_indices(counts, rows, seats)
    width = 1
    for index in range(len(rows)):
        width = max(width, counts[rows[index], seats[index]])
    lists = np.full((len(rows), width), -1, np.int32)
    for index in range(len(rows)):
        row, seat = rows[index], seats[index]
        for place in range(counts[row, seat]):
            lists[index, place] = legal[row, seat, place]
    return lists
