"""Grading every move of the stored games against the solution of a solved game."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from sparring.core.arrays import Bools, Ints
from sparring.envs.game import Game
from sparring.envs.state import RNG_STATE
from sparring.envs.utility import DECIMALS
from sparring.envs.wrappers.compiled_game import CompiledGameRecord
from sparring.league.store.database import Store
from sparring.league.store.games import StoredGame
from sparring.players.solvers import move_grader
from sparring.players.solvers.solution import MoveGrader

BATCH_GAMES = 20_000
NEVER = -1


def grader_of(store: Store, game: Game) -> MoveGrader | None:
    """Return what grades the moves of two opponents: a quick table, or any that has played here."""
    has_table = any(entrant.spec == "table" for entrant in store.players())
    return move_grader(game, any_size=has_table) if game.has_opponents else None


class MoveGrades(NamedTuple):
    """Grades of the moves in some turn-based games. A mistake worsens the minimax result."""

    mistakes: Bools  # (games, moves)
    seats: Ints  # (games, moves): who made each move
    losing_step: Ints  # (games,): the move after which the loser was never again safe, or NEVER
    states: Ints  # (games, state size): the position in which that move was made

    @classmethod
    def of(cls, store: Store, grader: MoveGrader, games: Sequence[StoredGame]) -> Self:
        """Grade these games. The random moves of an opening are nobody's fault."""
        batch = grader.game.batch(np.array([game.seed for game in games]))
        lengths, scores = np.array([(len(game.moves), game.score) for game in games], np.int64).T
        moves = np.zeros((len(games), lengths.max()), np.int64)
        moves[np.arange(moves.shape[1]) < lengths[:, None]] = [m for g in games for m in g.moves]
        grades = cls(moves < 0, 0 * moves, np.full(len(games), NEVER), batch.states.copy())
        for step, actions in enumerate(moves.T):
            rows, seats = batch.pending_decisions()
            rows, seats = rows[step < lengths[rows]], seats[step < lengths[rows]]
            grades.seats[rows, step] = seats
            if step >= store.settings["opening_steps"]:
                results = grader.results(batch.states[rows])
                best, chosen = results.max(axis=1), results[np.arange(len(rows)), actions[rows]]
                chosen[np.isinf(chosen)] = -1  # an illegal move loses
                grades.mistakes[rows, step] = chosen < best
                if not grader.game.is_win_loss:  # add what seat 0 has earned on the way
                    earned = (1 - 2 * seats) * batch.returns[rows, 0]
                    best, chosen = ((each + earned).round(DECIMALS) for each in (best, chosen))
                loses = scores[rows] == 2 * seats - 1
                # If the winner gave the win back and the loser forfeited, no move lost the game.
                grades.losing_step[rows[~loses & (chosen <= 0)]] = NEVER
                lost_here = rows[loses & (best >= 0) & (chosen < 0)]
                grades.losing_step[lost_here], grades.states[lost_here] = (
                    step,
                    batch.states[lost_here],
                )
            batch.step(np.column_stack([actions, actions]))
        return grades


class LosingMove(NamedTuple):
    """A position, and the action with which the loser turned it into a lost one for good."""

    state: tuple[int, ...]
    action: int


@dataclass(frozen=True)
class Mistakes:
    """Statistics of the mistakes in all the games of a store."""

    per_game: dict[int, float]
    """Mean number of mistakes in a game, by player id."""
    losing_moves: dict[int, Counter[LosingMove]]
    """How often each losing move was played, by player id."""
    counts: Ints
    """Number of mistakes, (games, seats), in the order of `Store.games`."""
    losing_step: Ints
    """Index of each game's losing move, or NEVER: (games,)."""

    @classmethod
    def of(cls, store: Store) -> Self | None:
        """Grade all the store's games. Return None unless the game's moves can be graded."""
        if not store.is_users_game:
            return cls._graded(store, store.game)
        if not isinstance(store.game, CompiledGameRecord):
            return None
        games = hashlib.sha256()
        for game in store.games():
            games.update(repr((game.players, game.seed, game.moves)).encode())

        def as_json(game: Game) -> Any:
            return (graded := cls._graded(store, game)) and graded._json()

        stored = store.annotation(("mistakes", games.hexdigest()), as_json)
        return cls._from_json(**stored) if stored else None

    def _json(self) -> dict[str, Any]:
        return {
            "per_game": list(self.per_game.items()),
            "losing_moves": [(p, list(moves.items())) for p, moves in self.losing_moves.items()],
            "counts": self.counts.tolist(),
            "losing_step": self.losing_step.tolist(),
        }

    @classmethod
    def _from_json(cls, per_game: Any, losing_moves: Any, counts: Any, losing_step: Any) -> Self:
        counters = {
            player: Counter({LosingMove(tuple(state), a): n for (state, a), n in moves})
            for player, moves in losing_moves
        }
        return cls(dict(per_game), counters, np.array(counts), np.array(losing_step))

    @classmethod
    def _graded(cls, store: Store, rules: Game) -> Self | None:
        if not (grader := grader_of(store, rules)):
            return None
        losing_moves: dict[int, Counter[LosingMove]] = {}
        parts, stored = [], store.games()
        while games := list(itertools.islice(stored, BATCH_GAMES)):
            grades = MoveGrades.of(store, grader, games)
            by_seat = [(grades.mistakes & (grades.seats == seat)).sum(axis=1) for seat in (0, 1)]
            parts.append(
                (np.array([g.players for g in games]), np.transpose(by_seat), grades.losing_step)
            )
            grades.states[:, RNG_STATE] = 0  # or the random state would tell equal positions apart
            for row in np.flatnonzero(grades.losing_step != NEVER):
                game, step = games[row], grades.losing_step[row]
                counter = losing_moves.setdefault(game.players[grades.seats[row, step]], Counter())
                counter[LosingMove(tuple(grades.states[row].tolist()), game.moves[step])] += 1
        players, counts, losing_step = map(np.concatenate, zip(*parts, strict=True))
        made, played = np.bincount(players.ravel(), counts.ravel()), np.bincount(players.ravel())
        rates = {int(p): float(made[p] / played[p]) for p in np.flatnonzero(played)}
        return cls(rates, losing_moves, counts, losing_step)
