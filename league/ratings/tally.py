"""Results, counted by match and by the outcome of each round."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np

from sparring.envs.arrays import Floats, Ints

LOSS, DRAW, WIN, ABSENT = range(4)
POINTS = np.array([0.0, 0.5, 1.0])  # of each result


@dataclass(frozen=True)
class Tally:
    """A row for each two players who met, from the side of `a`, which has the lower number.

    A round is one or two games. Two share an opening, with the seats swapped.
    """

    a: Ints
    b: Ints
    rounds: Ints
    """(matches, 4, 4): the count of rounds by the result in seat 0, and the result in seat 1."""

    @classmethod
    def of(cls, first: Ints, second: Ints, results: Ints, rounds: Ints) -> Self:
        """From one entry per game. `results` are +1, 0 or -1 for `first`."""
        seats = (first > second).astype(np.intp)
        pairs = np.minimum(first, second) << 32 | np.maximum(first, second)
        pairs, match = np.unique(pairs, return_inverse=True)
        keys, group = np.unique(match << 32 | rounds, return_inverse=True)
        outcomes = np.full((2, len(keys)), ABSENT)
        outcomes[seats, group] = DRAW + np.where(seats, -results, results)
        cells = np.ravel_multi_index((keys >> 32, *outcomes), (len(pairs), 4, 4))
        counts = np.bincount(cells, minlength=len(pairs) * 16).reshape(-1, 4, 4)
        return cls(pairs >> 32, pairs & 0xFFFFFFFF, counts)

    def __add__(self, other: Self) -> Self:
        """These matches and another set, in which no two players meet again."""
        parts = (self.a, other.a), (self.b, other.b), (self.rounds, other.rounds)
        return type(self)(*map(np.concatenate, parts))

    @functools.cached_property
    def by_seat(self) -> Ints:
        """(matches, 2, 3): the losses, draws and wins of `a` in each seat."""
        seats = np.einsum("mij->mi", self.rounds), np.einsum("mij->mj", self.rounds)
        return np.stack(seats, axis=1)[..., :ABSENT]

    @functools.cached_property
    def records(self) -> Ints:
        """(matches, 3): the losses, draws and wins of `a`."""
        records: Ints = self.by_seat[:, 0] + self.by_seat[:, 1]
        return records

    @functools.cached_property
    def games(self) -> Ints:
        games: Ints = np.einsum("mi->m", self.records)
        return games

    @functools.cached_property
    def points(self) -> Floats:
        points: Floats = self.records @ POINTS
        return points

    @property
    def paired_games(self) -> int:
        return 2 * int(self.rounds[:, :ABSENT, :ABSENT].sum())

    def sums(self, for_a: Floats | Ints, for_b: Floats | Ints, players: int) -> Floats:
        """Each player's sum, given what each match adds for its `a` and for its `b`."""
        total = np.bincount(self.a, for_a, players) + np.bincount(self.b, for_b, players)
        return total.astype(float)

    def by_player(self, players: int) -> Ints:
        """(players, 2, 3): each player's losses, draws and wins in each seat."""
        own, theirs = self.by_seat.reshape(-1, 6).T, self.by_seat.reshape(-1, 6).T[::-1]
        sums = [self.sums(*sides, players) for sides in zip(own, theirs, strict=True)]
        return np.array(sums, np.int64).T.reshape(-1, 2, 3)

    def surprises(self, expected: Floats) -> tuple[Floats, Floats, Floats]:
        """How far results fell from `expected`, (matches, 2), the score of `a` in each seat.

        These are sums over a match's rounds: the square of the distance in seat 0, the square of
        that in seat 1, and their product.
        """
        distances = POINTS - expected[..., None]
        squares = np.einsum("msi,msi,msi->ms", self.by_seat, distances, distances)
        both = self.rounds[:, :ABSENT, :ABSENT]
        product = np.einsum("mij,mi,mj->m", both, distances[:, 0], distances[:, 1])
        return squares[:, 0], squares[:, 1], product
