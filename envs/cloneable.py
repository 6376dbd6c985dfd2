"""Games whose positions are Python objects, which a search can clone and play on."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sparring.core.arrays import Array, Floats, Ints
from sparring.core.seeds import derive
from sparring.envs.game import Batch
from sparring.envs.state import RNG_STATE

FAILED = -1
"""In place of the movers of a position in which the game's code has failed."""


class Positions(NamedTuple):
    """What a search needs to know of `n` positions."""

    movers: Ints  # (n,): a bit for each seat that must act, or FAILED
    returns: Floats  # (n, seats): the sum of each seat's rewards so far
    counts: Ints  # (n, seats): the number of legal actions
    legal: Ints  # those actions end to end, by position and then by seat


class Simulator(ABC):
    """Plays on copies of a batch's games, for a search. A position is any object that it likes."""

    deterministic = False
    """Whether an action always leads to the same position, so that a search may keep it."""

    def __init__(self) -> None:
        self.failures: list[str] = []
        """The cause of each position that has FAILED."""

    @abstractmethod
    def roots(self, rows: Ints, seats: Ints, seeds: Ints) -> list[Any]:
        """Return copies of these games, with new luck and all that the seat cannot see redrawn."""

    @abstractmethod
    def children(self, positions: Sequence[Any], actions: Ints, seeds: Ints) -> list[Any]:
        """Return the positions after `actions`, (n, seats). Unless deterministic, use these up."""

    @abstractmethod
    def describe(self, positions: Sequence[Any]) -> Positions:
        """Return who must act in each position, with which actions, and the returns so far."""

    @abstractmethod
    def observe(self, positions: Sequence[Any], seats: Ints) -> Array:
        """Return each seat's observation of its position."""

    @abstractmethod
    def roll_out(self, position: Any, seed: int) -> Sequence[float] | None:
        """Play on at random, and return the final returns, or None after a failure."""


class CloneableBatch(Batch):
    """A batch whose `states` are only headers, since the rest of each game is kept elsewhere."""

    @abstractmethod
    def simulator(self) -> Simulator:
        """Return the means for a search from these games."""

    def play_random_moves(self, rows: Ints, steps: Ints, seeds: Ints) -> None:
        """Make `steps[i]` random moves in new game `rows[i]`. If they end it, it starts again."""
        actions, rewards = np.zeros_like(self.legal_counts), np.zeros(self.legal_counts.shape)
        for step in range(steps.max(initial=0)):
            moving = (steps > step) & ~self.over[rows]
            for seat in range(self.game.seats):
                counts = self.legal_counts[rows[moving], seat].clip(1)
                drawn = derive(seeds[moving], step, seat) % counts
                actions[rows[moving], seat] = self.legal[rows[moving], seat, drawn]
            self._step_rows(rows[moving], actions, rewards)
        ended = rows[self.over[rows]]
        self.reset(ended, self.states[ended, RNG_STATE])

    def _apply_actions(self, actions: Ints, rewards: Floats) -> None:
        self._step_rows(np.flatnonzero(~self.over), actions, rewards)

    @abstractmethod
    def _step_rows(self, rows: Ints, actions: Ints, rewards: Floats) -> None:
        """Play `actions` in these unfinished games, and add to `rewards`. Both are (n, seats)."""
