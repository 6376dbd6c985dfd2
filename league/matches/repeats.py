"""Detecting games that deterministic players repeat, which are no new evidence.

Two games that are alike may still be independent samples, as between random players in a tiny
game. What marks a repeat is that nothing in the match was left to chance: every start (the seats
and the opening) that came up again led to the very same moves and result. In such a deterministic
match, only the first game from each start is distinct. In any other match, all games are.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparring.envs.game import Game
from sparring.envs.utility import DECIMALS
from sparring.league.matches.blocks import MOVE_LIMIT, MOVE_TYPE, GameRecord, result_of
from sparring.league.ratings.outcomes import Outcomes
from sparring.league.ratings.sprt import Sprt, of_returns
from sparring.league.ratings.tally import Tally

MOVE_BYTES = np.dtype(MOVE_TYPE).itemsize
MAX_REPEATED_ROUNDS = 100  # repeated rounds in a row, after which an SPRT expects no new one


class GameRow(NamedTuple):
    """What tells whether a game repeats another."""

    players: tuple[int, ...]
    returns: tuple[float, ...]
    round: int
    ending: str
    moves: bytes


class Openings(NamedTuple):
    """The way in which the games of a match start: random steps or a book."""

    game: Game
    steps: int
    """The number of random steps."""
    book_size: int = 0
    """The number of a book's lines, which the rounds go through in order."""

    @property
    def moves(self) -> int:
        """The number of random moves."""
        return self.steps * (self.game.seats if self.game.simultaneous else 1)


class RepeatDetector:
    """A detector that reads the games of one match, to find whether it is deterministic."""

    def __init__(self, openings: Openings) -> None:
        self._book_size, self._opening_bytes = openings.book_size, MOVE_BYTES * openings.moves
        self._played_out = {*openings.game.endings, MOVE_LIMIT}
        self._trajectories: dict[object, object] = {}  # by start
        self._repeated = False
        self.varied = False
        """Whether some start has led to two different games."""

    @property
    def deterministic(self) -> bool:
        """Whether games have been repeated, and none has varied."""
        return self._repeated and not self.varied

    def add(self, row: GameRow) -> bool:
        """Add a game, and return whether it is the first from its start.

        A forfeit breaks a game off, and so shows neither that it varies nor that it repeats.
        """
        players, returns, number, ending, moves = row
        opening = number % self._book_size if self._book_size else moves[: self._opening_bytes]
        start = players, opening
        is_new, earlier = start not in self._trajectories, self._trajectories.setdefault(start)
        if ending in self._played_out:
            trajectory = self._trajectories[start] = returns, hash(moves)
            self._repeated |= earlier == trajectory
            self.varied |= earlier not in (None, trajectory)
        return is_new


def distinct_games(rows: Iterable[GameRow], openings: Openings) -> list[GameRow]:
    """Return a deterministic match's distinct games.

    For any other match the list is empty, and the rows are read only until that is clear.
    """
    repeats = RepeatDetector(openings)
    distinct = []
    for row in rows:
        if repeats.add(row):
            distinct.append(row)
        if repeats.varied:
            break
    return distinct if repeats.deterministic else []


def rows_of(match: Sequence[int], records: Iterable[GameRecord]) -> list[GameRow]:
    """Return the games that these players have just played, as rows."""
    return [
        GameRow(tuple(match[index] for index in r.seating), r.returns, r.round, r.ending, r.moves)
        for r in records
    ]


def pair_results(rows: Iterable[GameRow]) -> Iterator[tuple[int, ...]]:
    """Yield games for two as `Tally.of_rows` takes them."""
    return ((*row.players, result_of(row.returns, 0), row.round) for row in rows)


def outcomes_of(rows: Sequence[GameRow]) -> Outcomes:
    """Return the outcomes of one match that is not in a store."""
    players, returns, rounds = (np.array([row[field] for row in rows]) for field in range(3))
    starts = np.arange(len(rows) + 1) * players.shape[1]
    return Outcomes(starts, players.ravel(), returns.ravel(), np.zeros_like(rounds), rounds)


def tally_of(rows: Sequence[GameRow], openings: Openings) -> Tally:
    """Return the tally of one match that is not in a store."""
    distinct = Tally.of_rows(pair_results(distinct_games(rows, openings)))
    return Tally.of_rows(pair_results(rows)).with_distinct(distinct)


class SprtMatch:
    """An SPRT that reads its match round by round, and takes no evidence from repeats."""

    def __init__(self, test: Sprt, openings: Openings) -> None:
        """Begin with a test that has seen no rounds."""
        self._initial, self._repeats = test, RepeatDetector(openings)
        # The rounds with each number of points, and then the sums of the leads and their squares.
        self._all, self._distinct = np.zeros((2, len(test.rounds) + 2))
        self._since_new = 0

    def add(self, one: GameRow, other: GameRow) -> None:
        """Add a round. The player that is tested has seat 0 in the first of its games."""
        evidence = np.zeros_like(self._all)
        evidence[result_of(one.returns, 0) + result_of(other.returns, 1) + 2] = 1
        lead = round(
            one.returns[0] - one.returns[1] + other.returns[1] - other.returns[0], DECIMALS
        )
        evidence[-2:] = lead, lead**2
        is_new = self._repeats.add(one) | self._repeats.add(other)
        self._all += evidence
        self._distinct += is_new * evidence
        self._since_new = 0 if is_new else self._since_new + 1

    @property
    def test(self) -> Sprt:
        """The current state of the test. Its `rounds` count all rounds, repeats included."""
        if not self._all.any():
            return self._initial
        *rounds, leads, squares = self._distinct if self._repeats.deterministic else self._all
        test = replace(self._initial, rounds=tuple(map(int, rounds)))
        test = of_returns(test, leads, squares) if test.by_return else test.after([])
        return replace(test, rounds=tuple(map(int, self._all[:-2])))

    @property
    def over(self) -> bool:
        """Whether the test is decided, or the players have run out of different games."""
        exhausted = self._repeats.deterministic and self._since_new >= MAX_REPEATED_ROUNDS
        return exhausted or self.test.accepted is not None
