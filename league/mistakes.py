"""Every move of the stored games, graded by the table of a solved game."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from sparring.envs.arrays import Bools, Ints
from sparring.envs.state import CHANCE
from sparring.league.store import Store, StoredGame
from sparring.players.solved import move_grader
from sparring.players.solved.solution import MoveGrader

AT_A_TIME = 20_000  # games
NEVER = -1


class Grades(NamedTuple):
    """Of some games of turns. A mistake makes the result of perfect play worse for its seat."""

    mistakes: Bools  # (games, moves)
    seats: Ints  # (games, moves): who made each move
    fatal: Ints  # (games,): the move after which the loser was never again safe, or NEVER
    states: Ints  # (games, state size): the position in which that move was made

    @classmethod
    def of(cls, store: Store, table: MoveGrader, games: Sequence[StoredGame]) -> Self:
        """The random moves of an opening are nobody's fault."""
        batch = store.game.batch(np.array([game.seed for game in games]))
        lengths, scores = np.array([(len(game.moves), game.score) for game in games]).T
        moves = np.zeros((len(games), lengths.max()), np.int64)
        moves[np.arange(moves.shape[1]) < lengths[:, None]] = [m for g in games for m in g.moves]
        grades = cls(moves < 0, 0 * moves, np.full(len(games), NEVER), batch.states.copy())
        for step, actions in enumerate(moves.T):
            rows, seats = batch.waiting()
            rows, seats = rows[step < lengths[rows]], seats[step < lengths[rows]]
            grades.seats[rows, step] = seats
            if step >= store.settings["opening_steps"]:
                results = table.results(batch.states[rows])
                best, kept = results.max(axis=1), results[np.arange(len(rows)), actions[rows]]
                grades.mistakes[rows, step] = kept < best
                thrown = rows[(best >= 0) & (kept < 0) & (scores[rows] == 2 * seats - 1)]
                grades.fatal[thrown], grades.states[thrown] = step, batch.states[thrown]
            batch.step(np.column_stack([actions, actions]))
        return grades


class Throw(NamedTuple):
    """A position in which a game was thrown away, and how."""

    state: tuple[int, ...]
    action: int


@dataclass(frozen=True)
class Mistakes:
    per_game: dict[int, float]
    """By the player's id."""
    throws: dict[int, Counter[Throw]]
    counts: Ints
    """(games, seats), in the order of `Store.games`. Likewise `fatal`, as in `Grades`."""
    fatal: Ints

    @classmethod
    def of(cls, store: Store) -> Self | None:
        """None, unless the game has a table that can grade a move."""
        if not (table := move_grader(store.game)):
            return None
        throws: dict[int, Counter[Throw]] = {}
        parts, stored = [], store.games()
        while games := list(itertools.islice(stored, AT_A_TIME)):
            grades = Grades.of(store, table, games)
            by_seat = [(grades.mistakes & (grades.seats == seat)).sum(axis=1) for seat in (0, 1)]
            parts.append(
                (np.array([g.players for g in games]), np.transpose(by_seat), grades.fatal)
            )
            grades.states[:, CHANCE] = 0  # which tells equal positions apart
            for row in np.flatnonzero(grades.fatal != NEVER):
                game, step = games[row], grades.fatal[row]
                own = throws.setdefault(game.players[grades.seats[row, step]], Counter())
                own[Throw(tuple(grades.states[row].tolist()), game.moves[step])] += 1
        players, counts, fatal = map(np.concatenate, zip(*parts, strict=True))
        made, played = np.bincount(players.ravel(), counts.ravel()), np.bincount(players.ravel())
        rates = {int(p): float(made[p] / played[p]) for p in np.flatnonzero(played)}
        return cls(rates, throws, counts, fatal)
