"""Results, counted by match and by the outcome of each round."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparring.core.arrays import Floats, Ints

LOSS, DRAW, WIN, ABSENT = range(4)
POINTS = np.array([0.0, 0.5, 1.0])  # of each result


@dataclass(frozen=True)
class Tally:
    """Counts of results, with a row for each pair that met, from the side of its lower id `a`.

    A round is one or two games. Two share an opening, with the seats swapped.
    """

    a: Ints
    b: Ints
    rounds: Ints
    """Number of rounds by the result in seat 0 and the result in seat 1: (matches, 4, 4)."""
    distinct: Ints | None = None
    """The same count without the repeats of deterministic matches, or None if there are none."""

    @classmethod
    def of(cls, first: Ints, second: Ints, results: Ints, rounds: Ints) -> Self:
        """Count games given as arrays, each (games,). `results` are +1, 0 or -1 for `first`."""
        seats = (first > second).astype(np.intp)
        pairs = np.minimum(first, second) << 32 | np.maximum(first, second)
        pairs, match = np.unique(pairs, return_inverse=True)
        keys, group = np.unique(match << 32 | rounds, return_inverse=True)
        outcomes = np.full((2, len(keys)), ABSENT)
        outcomes[seats, group] = DRAW + np.where(seats, -results, results)
        cells = np.ravel_multi_index((keys >> 32, *outcomes), (len(pairs), 4, 4))
        counts = np.bincount(cells, minlength=len(pairs) * 16).reshape(-1, 4, 4)
        return cls(pairs >> 32, pairs & 0xFFFFFFFF, counts)

    @classmethod
    def of_rows(cls, games: Iterable[Sequence[float]]) -> Self:
        """Return the tally of games that are each given as `(first, second, result, round)`."""
        numbers = np.fromiter(itertools.chain.from_iterable(games), np.int64)
        return cls.of(*numbers.reshape(-1, 4).T)

    def with_distinct(self, part: Self) -> Self:
        """Return this tally, in which the matches of `part` have only its games as distinct.

        The matches must be in the order that `of` gives them.
        """
        if not len(part.a):
            return self
        distinct = self.rounds.copy()
        distinct[(self.a << 32 | self.b).searchsorted(part.a << 32 | part.b)] = part.rounds
        return replace(self, distinct=distinct)

    def renumbered(self, numbers: Ints) -> Self:
        """Return the same matches, with player `n` known as `numbers[n]`."""
        return replace(self, a=numbers[self.a], b=numbers[self.b])

    def __getitem__(self, matches: Ints) -> Self:
        distinct = None if self.distinct is None else self.distinct[matches]
        return type(self)(self.a[matches], self.b[matches], self.rounds[matches], distinct)

    def __add__(self, other: Self) -> Self:
        """Return these matches and another set, in which no two players meet again."""
        parts = [(self.a, other.a), (self.b, other.b), (self.rounds, other.rounds)]
        if self.distinct is not None or other.distinct is not None:
            parts.append((self.without_repeats().rounds, other.without_repeats().rounds))
        return type(self)(*map(np.concatenate, parts))

    def without_repeats(self) -> Self:
        """Return the same matches, with each repeated game counted once."""
        return self if self.distinct is None else type(self)(self.a, self.b, self.distinct)

    @functools.cached_property
    def by_seat(self) -> Ints:
        """The losses, draws and wins of `a` in each seat: (matches, 2, 3)."""
        seats = np.einsum("mij->mi", self.rounds), np.einsum("mij->mj", self.rounds)
        return np.stack(seats, axis=1)[..., :ABSENT]

    @functools.cached_property
    def records(self) -> Ints:
        """The losses, draws and wins of `a`: (matches, 3)."""
        records: Ints = self.by_seat[:, 0] + self.by_seat[:, 1]
        return records

    @functools.cached_property
    def games(self) -> Ints:
        """Number of games in each match."""
        games: Ints = np.einsum("mi->m", self.records)
        return games

    @functools.cached_property
    def points(self) -> Floats:
        """The points of `a` in each match."""
        points: Floats = self.records @ POINTS
        return points

    @property
    def paired_games(self) -> int:
        """Number of games in rounds of two."""
        return 2 * int(self.rounds[:, :ABSENT, :ABSENT].sum())

    def sums(self, for_a: Floats | Ints, for_b: Floats | Ints, players: int) -> Floats:
        """Return each player's sum, given what each match adds for its `a` and for its `b`."""
        total = np.bincount(self.a, for_a, players) + np.bincount(self.b, for_b, players)
        return total.astype(float)

    def by_player(self, players: int) -> Ints:
        """Return each player's losses, draws and wins in each seat: (players, 2, 3)."""
        of_a, of_b = self.by_seat.reshape(-1, 6).T, self.by_seat.reshape(-1, 6).T[::-1]
        sums = [self.sums(*sides, players) for sides in zip(of_a, of_b, strict=True)]
        return np.array(sums, np.int64).T.reshape(-1, 2, 3)

    def residual_moments(self, expected: Floats) -> tuple[Floats, Floats, Floats]:
        """Return second moments of the residuals from `expected`, the scores of `a`: (matches, 2).

        These are sums over a match's rounds: the squared residual in seat 0, the squared
        residual in seat 1, and their product.
        """
        residuals = POINTS - expected[..., None]
        squares = np.einsum("msi,msi,msi->ms", self.by_seat, residuals, residuals)
        both = self.rounds[:, :ABSENT, :ABSENT]
        product = np.einsum("mij,mi,mj->m", both, residuals[:, 0], residuals[:, 1])
        return squares[:, 0], squares[:, 1], product

    def null_errors(self) -> Floats:
        """Return the standard error of each match's `points`, were its two players equal."""
        first, second, product = self.residual_moments(np.full((len(self.a), 2), 0.5))
        errors: Floats = np.sqrt(first + second + 2 * product)
        return errors
