"""The SQLite file that holds every rated game of a run or a tournament."""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from sparring.envs.arrays import Floats
from sparring.envs.errors import InputError, unknown
from sparring.envs.game import Game
from sparring.envs.registry import stored_game
from sparring.league.elo import Tally
from sparring.league.matches import MOVE_TYPE, GameRecord
from sparring.league.ratings import Standings, standings
from sparring.league.scores import score_standings
from sparring.players.player import Player
from sparring.players.runs import absolute
from sparring.players.storage import Format, write_atomically

FORMAT = Format("league", 1)
FILE = "league.db"
REPEATED = 10  # a match of this many games, with at most two distinct ones, is pointed out


class Entrant(NamedTuple):
    id: int
    """Counts from 0, in order of entry."""
    name: str
    spec: str
    checksum: str | None
    step: int | None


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
        db.executemany("INSERT INTO players VALUES (?, ?, ?, ?, NULL)", rows)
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
        self._db.close()

    def commit(self) -> None:
        self._db.commit()

    def add_player(self, player: Player, step: int | None = None) -> Entrant:
        (count,) = self._db.execute("SELECT count(*) FROM players").fetchone()
        name, spec = (player.name, player.spec) if step is None else (None, None)
        row = count, name, spec, player.checksum, step
        self._db.execute("INSERT INTO players VALUES (?, ?, ?, ?, ?)", row)
        return self._entrant(*row)

    def add_games(self, match: Sequence[int], records: Iterable[GameRecord]) -> None:
        """`match` has the ids of the players, in the order that they were given to `play_block`."""
        for record in records:
            outcome, rest = (record.round, record.seed, record.score), (record.ending, record.moves)
            if len(match) == 1:
                row = *match, *outcome, json.dumps(record.facts), *rest
                self._db.execute("INSERT INTO episodes VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            else:
                row = *(reversed(match) if record.swapped else match), *outcome, *rest
                self._db.execute("INSERT INTO games VALUES (?, ?, ?, ?, ?, ?, ?)", row)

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

    def has_round(self, match: Sequence[int], number: int) -> bool:
        where = "episodes WHERE player" if len(match) == 1 else "games WHERE first = ? AND second"
        found = self._db.execute(f"SELECT 1 FROM {where} = ? AND round = ?", [*match, number])
        return found.fetchone() is not None

    def distinct_games(self) -> int:
        """Games that differ in their players, seats or moves."""
        query = """SELECT count(*) FROM (
            SELECT first, second, moves FROM games UNION SELECT player, NULL, moves FROM episodes
        )"""
        return int(self._db.execute(query).fetchone()[0])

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

    def tally(self, since: int = 0) -> Tally:
        """The results of the matches in which a player has an id of `since` or more."""
        query = "SELECT first, second, score, round FROM games WHERE first >= ?1 OR second >= ?1"
        rows = np.array(self._db.execute(query, [since]).fetchall(), np.int64).reshape(-1, 4)
        return Tally.of(*rows.T)

    def standings(self) -> Standings[Any]:
        names, tally = [entrant.name for entrant in self.players()], self.tally()
        if not len(tally.games):
            return score_standings(names, self.scores())
        table = standings(names, tally, self.settings.get("anchors"))
        query = """SELECT min(first, second), max(first, second) FROM games GROUP BY 1, 2
            HAVING count(*) >= ? AND count(DISTINCT moves) <= 2"""
        if repeated := self._db.execute(query, [REPEATED]).fetchall():
            (one, other), more = repeated[0], len(repeated) - 1
            also = f", as did {more} other pairs" if more else ""
            table.notes.append(
                f"{names[one]} and {names[other]} only repeated the same two games{also}, so the "
                "intervals are too narrow."
            )
        return table

    def _entrant(self, number: int, name: Any, spec: Any, checksum: Any, step: Any) -> Entrant:
        if step is not None:
            name = spec = f"{self.folder.name}@{step}"
        return Entrant(number, name, spec, checksum, step)
