"""Reading the games in a store, one by one or summed up."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sparring.core.arrays import Bools, Floats
from sparring.envs.game import Game
from sparring.league.matches.blocks import MOVE_TYPE, result_of, score_of
from sparring.league.matches.field import Field
from sparring.league.matches.repeats import GameRow, Openings, distinct_games, pair_results
from sparring.league.matches.seating import Match
from sparring.league.ratings.outcomes import Outcomes
from sparring.league.ratings.tally import Tally
from sparring.league.store.schema import (
    PLAYER_TYPE,
    RETURN_TYPE,
    match_key,
    unpack_players,
    unpack_returns,
)

OF_MATCH = "match = (SELECT id FROM matches WHERE players = ?)"
OF_PLAYER = "match IN (SELECT m.id FROM matches AS m, json_each(m.players) WHERE value = ?)"
ALONE = "match IN (SELECT id FROM matches WHERE json_array_length(players) = 1)"


class StoredGame(NamedTuple):
    """A game as the store records it."""

    players: tuple[int, ...]
    """The players' ids, by seat."""
    round: int
    seed: int
    score: float
    """A single player's or a team's score, or else +1, 0 or -1 as seat 0 won, drew or lost."""
    ending: str
    fen: str | None
    moves: list[int]
    returns: tuple[float, ...] | None
    """Each seat's return, or None if only the result is known."""


class GameQueries:
    """The half of a `Store` that reads its games."""

    _db: sqlite3.Connection
    game: Game
    settings: dict[str, Any]

    @property
    def openings(self) -> Openings:
        """The way in which the games start: random steps or a book."""
        settings = self.settings
        return Openings(self.game, settings.get("opening_steps", 0), settings.get("book_size", 0))

    def matches(self) -> dict[int, Match]:
        """Return the sorted players of each match, by its id."""
        rows = self._db.execute("SELECT id, players FROM matches")
        return {number: tuple(json.loads(players)) for number, players in rows}

    def count_games(self, match: Sequence[int], start: int, stop: int) -> int:
        """Return how many of a match's games `start` to `stop`, as in a `Block`, are recorded."""
        where = f"{OF_MATCH} AND number >= ? AND number < ?"
        return self._count(f"games WHERE {where}", match_key(match), start, stop)

    def missing_games(self, field: Field) -> int:
        """Return the number of a tournament's scheduled games that are not recorded."""
        played = self.size()[0]
        if self.game.seats > 2:  # a field that grows leaves behind the tables that copies filled
            query = (
                "SELECT matches.players, count(*) FROM games JOIN matches ON match = id GROUP BY 1"
            )
            counts = dict(self._db.execute(query))
            played = sum(counts.get(match_key(match), 0) for match in field.matches())
        return max(int(self.settings["games"]) * len(field) - played, 0)

    def size(self) -> tuple[int, int]:
        """Return the number of games, and the number of moves in them."""
        query = "SELECT count(*), total(length(moves)) / 2 FROM games"
        games, moves = self._db.execute(query).fetchone()
        return games, int(moves)

    def short_games(self, moves: int) -> int:
        """Return the number of games with at most `moves` moves."""
        return self._count("games WHERE length(moves) <= 2 * ?", moves)

    def distinct_games(self) -> int:
        """Return the number of games that differ in players, seats, start, moves or returns."""
        returns = "returns" if self.game.has_opponents and not self.game.is_win_loss else "NULL"
        return self._count(f"(SELECT DISTINCT players, fen, moves, {returns} FROM games)")

    def games(self, match: Sequence[int] = (), rounds: int | None = None) -> Iterator[StoredGame]:
        """Yield the games of all matches or of one, in order. `rounds` keeps only the first."""
        where = f" AND round < {rounds:d}" if rounds else ""
        query = f"""SELECT players, round, seed, ending, fen, moves, returns, result_only
            FROM games WHERE {OF_MATCH}{where} ORDER BY number"""
        for players in [match] if match else sorted(self.matches().values()):
            for row in self._db.execute(query, [match_key(players)]):
                seated, number, seed, ending, fen, moves, packed, result_only = row
                returns, actions = unpack_returns(packed), np.frombuffer(moves, MOVE_TYPE).tolist()
                score = result_of(returns, 0) if self.game.has_opponents else score_of(returns)
                known = None if result_only else returns
                yield StoredGame(
                    unpack_players(seated), number, seed, score, ending, fen, actions, known
                )

    def rows(self, match: Sequence[int]) -> Iterator[GameRow]:
        """Yield a match's games lazily, in order."""
        query = f"SELECT players, returns, round, ending, moves FROM games WHERE {OF_MATCH}"
        rows = self._db.execute(f"{query} ORDER BY number", [match_key(match)])
        for players, returns, *rest in rows:
            yield GameRow(unpack_players(players), unpack_returns(returns), *rest)

    def outcomes(self, of: int | None = None) -> Outcomes:
        """Return the players and returns of all games, or of one player's."""
        where, key = ("TRUE", []) if of is None else (OF_PLAYER, [of])
        query = f"SELECT match, round, players, returns FROM games WHERE {where}"
        rows = self._db.execute(f"{query} ORDER BY match, number", key)
        matches, rounds, players, returns = list(zip(*rows, strict=True)) or [()] * 4
        return Outcomes(
            np.arange(len(matches) + 1) * self.game.seats,
            np.frombuffer(b"".join(players), PLAYER_TYPE).astype(np.int64),
            np.frombuffer(b"".join(returns), RETURN_TYPE).astype(np.float64),
            np.array(matches, np.int64),
            np.array(rounds, np.int64),
        )

    def repeated_games(self, outcomes: Outcomes) -> Bools:
        """Return which of the store's `outcomes` are games that deterministic players repeated."""
        repeats, openings = np.zeros(len(outcomes), np.bool_), self.openings
        for number, match in self.matches().items():
            if distinct := distinct_games(self.rows(match), openings):
                seatings = {(*row.players, row.round) for row in distinct}
                games = np.flatnonzero(outcomes.matches == number)
                seated = outcomes.players.reshape(len(outcomes), -1)[games]
                keys = np.column_stack([seated, outcomes.rounds[games]]).tolist()
                repeats[games] = [tuple(key) not in seatings for key in keys]
        return repeats

    def tally(self, of: int | None = None) -> Tally:
        """Return the results of all matches between two players, or of one player's."""
        if self.game.seats != 2 or not self.game.has_opponents:
            return Tally.of_rows([])
        tally, openings = self.outcomes(of).tally(), self.openings
        matches = np.column_stack([tally.a, tally.b])[tally.rounds.sum(axis=(1, 2)) > 1].tolist()
        distinct = (game for pair in matches for game in distinct_games(self.rows(pair), openings))
        return tally.with_distinct(Tally.of_rows(pair_results(distinct)))

    def result_only_games(self) -> Bools:
        """Return a mask over `outcomes` of the games of which only the result is known."""
        rows = self._db.execute("SELECT result_only FROM games ORDER BY match, number")
        return np.array([flag for (flag,) in rows], np.bool_)

    def endings(self) -> Counter[tuple[int, str, float]]:
        """Count each seat's games by player id, reason and result, which is 0 with no opponent."""
        returns = "returns" if self.game.has_opponents else "NULL"
        query = f"SELECT players, {returns}, ending, count(*) FROM games GROUP BY 1, 2, 3"
        counts: Counter[tuple[int, str, float]] = Counter()
        for players, packed, ending, count in self._db.execute(query):
            for seat, player in enumerate(unpack_players(players)):
                result = result_of(unpack_returns(packed), seat) if packed else 0
                counts[player, ending.partition(":")[0], result] += count
        return counts

    def forfeit_causes(self, reason: str) -> dict[int, str]:
        """Return, by player id, the commonest cause of the games that it lost for this reason."""
        query = "SELECT players, returns, ending FROM games WHERE ending GLOB ? || ':*'"
        counts = Counter(
            (unpack_players(players)[unpack_returns(returns)[0] >= 0], ending)
            for players, returns, ending in self._db.execute(query, [reason])
        )
        ordered = sorted(counts, key=lambda key: (counts[key], key[1]))
        return {player: ending.partition(":")[2].strip() for player, ending in ordered}

    def losses(self, player: int, other: int) -> tuple[int, int]:
        """Return the number of games that the player lost to the other, and the number played."""
        rows = self.rows((player, other))
        results = [result_of(row.returns, row.players.index(player)) for row in rows]
        return results.count(-1), len(results)

    def first_moves(self, player: int) -> list[int]:
        """Return the player's first action in each game, where all seats move at once."""
        query = f"""SELECT players, substr(moves, 1, 2 * ?1) FROM games
            WHERE length(moves) >= 2 * ?1 AND {OF_PLAYER.replace("?", "?2")}"""
        return [
            action
            for players, moves in self._db.execute(query, [self.game.seats, player])
            for action, mover in zip(
                np.frombuffer(moves, MOVE_TYPE).tolist(), unpack_players(players), strict=True
            )
            if mover == player
        ]

    def facts(self, player: int) -> list[dict[str, int]]:
        """Return the facts, such as the largest tile, of each of a single player's games."""
        rows = self._db.execute(f"SELECT facts FROM games WHERE {OF_MATCH}", [match_key([player])])
        return [json.loads(text) for (text,) in rows]

    def scores(self) -> Floats:
        """Return each player's scores with no other, (players, rounds), and NaN for no game."""
        rows = self._db.execute(
            f"SELECT players, round, returns FROM games WHERE {ALONE}"
        ).fetchall()
        rounds = [number for _, number, _ in rows]
        scores = np.full((self._count("players"), max(rounds, default=-1) + 1), np.nan)
        for players, number, returns in rows:
            scores[unpack_players(players)[0], number] = score_of(unpack_returns(returns))
        return scores

    def scores_by_player(self) -> dict[int, Floats]:
        """Return those scores in order of round, by the id of each player that has any."""
        played = (row[~np.isnan(row)] for row in self.scores())
        return {player: row for player, row in enumerate(played) if len(row)}

    def repeats(self) -> Bools:
        """Return a mask over `scores` of the games that a deterministic player repeated."""
        repeats = ~np.isnan(self.scores())
        for player, row in enumerate(repeats):
            distinct = distinct_games(self.rows([player]), self.openings)
            row[[game.round for game in distinct] or slice(None)] = False
        return repeats

    def _count(self, source: str, *parameters: object) -> int:
        return int(self._db.execute(f"SELECT count(*) FROM {source}", parameters).fetchone()[0])
