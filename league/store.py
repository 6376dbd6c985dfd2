"""The SQLite file that holds every rated game of a run or a tournament."""

import itertools
import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from sparring.envs.arrays import Floats
from sparring.envs.errors import InputError, unknown
from sparring.envs.game import Game
from sparring.envs.registry import stored_game
from sparring.league.matches import MOVE_TYPE, GameRecord
from sparring.league.ratings.tally import Tally
from sparring.players.player import Player
from sparring.players.runs import absolute
from sparring.players.storage import Format, write_atomically

FORMAT = Format("league", 1)
FILE = "league.db"
MAIN = "main"  # the role of the policy that a run is for


class Entrant(NamedTuple):
    id: int
    """Counts from 0, in order of entry."""
    name: str
    spec: str
    checksum: str | None
    step: int | None
    role: str | None
    """Like `step`, only a run's own snapshot has one."""


class StoredGame(NamedTuple):
    players: tuple[int, ...]
    """Their ids, by seat."""
    round: int
    seed: int
    score: float
    ending: str
    fen: str | None
    moves: list[int]


class Store:
    """Nothing that is added is kept until `commit`, so a crash leaves whole units of work."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / FILE
        try:
            self._db = sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=30)
            if self._db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("some of its pages are damaged")
            (text,) = self._db.execute("SELECT json FROM settings").fetchone()
            self.settings = FORMAT.check(json.loads(text), path)
            self._db.execute("SELECT role, fen FROM players, games LIMIT 0")
        except (sqlite3.DatabaseError, json.JSONDecodeError, TypeError) as error:
            raise FORMAT.damaged(path, error) from None
        self.game = stored_game(self.settings["game"], self.settings["options"])

    @classmethod
    def create(
        cls, folder: Path, game: Game, players: Sequence[Player] = (), **settings: Any
    ) -> Self:
        """A new store, which appears whole or not at all."""
        fields = FORMAT.stamp({"game": game.name, "options": game.options, **settings})
        db = sqlite3.connect(":memory:")
        db.executescript(resources.files(__package__).joinpath("schema.sql").read_text())
        db.execute("INSERT INTO settings VALUES (?)", [json.dumps(fields)])
        rows = [(number, p.name, p.spec, p.checksum) for number, p in enumerate(players)]
        db.executemany("INSERT INTO players VALUES (?, ?, ?, ?, NULL, NULL)", rows)
        db.commit()
        write_atomically(folder / FILE, db.serialize())
        db.close()
        return cls(folder)

    @classmethod
    def find(cls, name: str, home: Path) -> Self:
        """The store of a run or tournament, by its name in the home or by its folder."""
        for folder in (absolute(home / name), absolute(name)):
            if (folder / FILE).is_file():
                return cls(folder)
        raise unknown("run", name, sorted(path.parent.name for path in home.glob(f"*/{FILE}")))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def commit(self) -> None:
        self._db.commit()

    def copy_to(self, target: sqlite3.Connection) -> None:
        """As of one commit, even while another process writes."""
        self._db.backup(target)

    def change_settings(self, **changes: Any) -> None:
        self.settings |= changes
        self._db.execute("UPDATE settings SET json = ?", [json.dumps(FORMAT.stamp(self.settings))])

    def add_player(
        self, player: Player, step: int | None = None, role: str | None = None
    ) -> Entrant:
        (count,) = self._db.execute("SELECT count(*) FROM players").fetchone()
        name, spec = (player.name, player.spec) if step is None else (None, None)
        row = count, name, spec, player.checksum, step, role
        self._db.execute("INSERT INTO players VALUES (?, ?, ?, ?, ?, ?)", row)
        return self._entrant(*row)

    def add_games(self, match: Sequence[int], records: Iterable[GameRecord]) -> int:
        """Add those that are new, and return their count.

        `match` has the ids of the players, in the order that they were given to `play_block`.
        """
        before = self._db.total_changes
        for record in records:
            outcome = record.round, record.seed, record.score
            if len(match) == 1:
                table = "episodes VALUES (?, ?, ?, ?, ?, ?, ?)"
                row = *match, *outcome, json.dumps(record.facts), record.ending, record.moves
            else:
                table = "games VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
                seated = reversed(match) if record.swapped else match
                row = *seated, *outcome, record.ending, record.fen, record.moves
            self._db.execute(f"INSERT INTO {table} ON CONFLICT DO NOTHING", row)
        return self._db.total_changes - before

    def add_measures(self, player: int, measures: Mapping[str, float]) -> None:
        rows = [(player, name, value) for name, value in measures.items()]
        self._db.executemany("INSERT OR REPLACE INTO measures VALUES (?, ?, ?)", rows)

    def players(self) -> list[Entrant]:
        rows = self._db.execute("SELECT * FROM players ORDER BY id")
        return [self._entrant(*row) for row in rows]

    def entrant_of(self, player: Player) -> Entrant | None:
        """The entrant of that name, if any. Two players must never share one record."""
        found = next((entrant for entrant in self.players() if entrant.name == player.name), None)
        if found and (found.spec, found.checksum) != (player.spec, player.checksum):
            now = player.spec if player.spec != found.spec else "other weights"
            raise InputError(
                f"In {self.folder}, {player.name!r} has games as {found.spec}, and now stands for "
                f"{now}. Bring that player back, or give this one another name."
            )
        return found

    def snapshots(self) -> dict[int, Entrant]:
        """A run's own snapshots by step, oldest first."""
        return {entrant.step: entrant for entrant in self.players() if entrant.step is not None}

    def measures(self, name: str) -> dict[int, float]:
        """One measure's value, by player id."""
        return dict(self._db.execute("SELECT player, value FROM measures WHERE name = ?", [name]))

    def measures_of(self, player: int) -> dict[str, float]:
        return dict(self._db.execute("SELECT name, value FROM measures WHERE player = ?", [player]))

    def has_game(self, match: Sequence[int], number: int) -> bool:
        """Whether the match's game of that number, as a `Block` counts them, is recorded."""
        own_round, swapped = divmod(number, len(match))
        where = "episodes WHERE player" if len(match) == 1 else "games WHERE first = ? AND second"
        key = *(reversed(match) if swapped else match), own_round
        found = self._db.execute(f"SELECT 1 FROM {where} = ? AND round = ?", key)
        return found.fetchone() is not None

    def size(self) -> tuple[int, int]:
        """The number of games, and of the moves in them."""
        query = f"SELECT count(*), total(length(moves)) / 2 FROM {self._table}"
        games, moves = self._db.execute(query).fetchone()
        return games, int(moves)

    def short_games(self, moves: int) -> int:
        """The number with at most so many moves."""
        query = f"SELECT count(*) FROM {self._table} WHERE length(moves) <= 2 * ?"
        return int(self._db.execute(query, [moves]).fetchone()[0])

    def games(self, players: Sequence[int] = (), rounds: int | None = None) -> Iterator[StoredGame]:
        """By match, in order of play. If need be, only these players', or only the first rounds."""
        if self.game.seats == 1:
            columns, order = "player, round, seed, score, ending, NULL", "player, round"
            among = "player = ?1"
        else:
            columns = "first, second, round, seed, score, ending, fen"
            order = "min(first, second), max(first, second), round, first"
            among = "first IN (?1, ?2) AND second IN (?1, ?2)"
        where = (among if players else "TRUE") + (f" AND round < {rounds:d}" if rounds else "")
        query = f"SELECT {columns}, moves FROM {self._table} WHERE {where} ORDER BY {order}"
        for *seated, number, seed, score, ending, fen, moves in self._db.execute(query, players):
            actions = np.frombuffer(moves, MOVE_TYPE).tolist()
            yield StoredGame(tuple(seated), number, seed, score, ending, fen, actions)

    def endings(self) -> Counter[tuple[int, str, float]]:
        """The count of games by player, reason and that player's result, which is 0 if alone."""
        query = """SELECT first, ending, score, count(*) FROM games GROUP BY 1, 2, 3
            UNION ALL SELECT second, ending, -score, count(*) FROM games GROUP BY 1, 2, 3
            UNION ALL SELECT player, ending, 0, count(*) FROM episodes GROUP BY 1, 2"""
        counts: Counter[tuple[int, str, float]] = Counter()
        for player, ending, result, count in self._db.execute(query):
            counts[player, ending.partition(":")[0], result] += count
        return counts

    def losses(self, player: int, other: int) -> tuple[int, int]:
        """How many games the player lost to the other, and of how many."""
        query = """SELECT total(score = iif(first = ?1, -1, 1)), count(*) FROM games
            WHERE first IN (?1, ?2) AND second IN (?1, ?2)"""
        lost, games = self._db.execute(query, [player, other]).fetchone()
        return int(lost), games

    def distinct_games(self) -> int:
        """Games that differ in their players, seats, start or moves."""
        query = """SELECT count(*) FROM (
            SELECT first, second, fen, moves FROM games
            UNION SELECT player, NULL, NULL, moves FROM episodes
        )"""
        return int(self._db.execute(query).fetchone()[0])

    def repetitive_matches(self, least: int, most: int) -> list[tuple[int, int, int, int]]:
        """With at `least` so many games and at `most` so many distinct: two ids, two counts."""
        query = """SELECT min(first, second), max(first, second), sum(times), count(*)
            FROM (SELECT first, second, count(*) AS times FROM games GROUP BY 1, 2, fen, moves)
            GROUP BY 1, 2 HAVING sum(times) >= ? AND count(*) <= ? ORDER BY 1, 2"""
        return self._db.execute(query, [least, most]).fetchall()

    def first_moves(self, player: int) -> list[int]:
        """In a game where both seats move at once, how the player opened each of its games."""
        query = """SELECT substr(moves, 1 + 2 * (second = ?1), 2) FROM games
            WHERE ?1 IN (first, second) AND length(moves) >= 4"""
        moves = b"".join(move for (move,) in self._db.execute(query, [player]))
        actions: list[int] = np.frombuffer(moves, MOVE_TYPE).tolist()
        return actions

    def facts(self, player: int) -> list[dict[str, int]]:
        """Of each of a single player's games."""
        rows = self._db.execute("SELECT facts FROM episodes WHERE player = ?", [player])
        return [json.loads(text) for (text,) in rows]

    def scores(self) -> Floats:
        """Of a single-player game: (players, rounds), with NaN where none was played."""
        rows = self._db.execute("SELECT player, round, score FROM episodes").fetchall()
        players, rounds, values = np.array(rows, float).reshape(-1, 3).T
        scores = np.full((len(self.players()), int(rounds.max(initial=-1)) + 1), np.nan)
        scores[players.astype(int), rounds.astype(int)] = values
        return scores

    def scores_by_player(self) -> dict[int, Floats]:
        """Of those who have played alone, by id, in order of round."""
        played = (own[~np.isnan(own)] for own in self.scores())
        return {player: own for player, own in enumerate(played) if len(own)}

    def tally(self, of: int | None = None) -> Tally:
        """The results of all matches, or of one player's."""
        query, key = "SELECT first, second, score, round FROM games", []
        if of is not None:  # in this form, the primary key finds them without a scan
            as_second = "first IN (SELECT id FROM players) AND second = ?1"
            query, key = f"{query} WHERE first = ?1 UNION ALL {query} WHERE {as_second}", [of]
        numbers = np.fromiter(itertools.chain.from_iterable(self._db.execute(query, key)), np.int64)
        return Tally.of(*numbers.reshape(-1, 4).T)

    @property
    def _table(self) -> str:
        return "episodes" if self.game.seats == 1 else "games"

    def _entrant(self, number: int, name: Any, spec: Any, *rest: Any) -> Entrant:
        entrant = Entrant(number, name, spec, *rest)
        if entrant.step is None:
            return entrant
        name = f"{self.folder.name}@{entrant.step}"
        return entrant._replace(name=name, spec=name)
