"""The SQLite file that holds every rated game of a run or a tournament."""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from sparring.envs.errors import unknown
from sparring.envs.game import Game
from sparring.envs.registry import find_game
from sparring.league.elo import Tally
from sparring.league.matches import GameRecord
from sparring.players.runs import absolute
from sparring.players.storage import Format, write_atomically

FORMAT = Format("league", 1)
FILE = "league.db"


class Entrant(NamedTuple):
    id: int
    """Counts from 0, in order of entry."""
    name: str
    spec: str
    step: int | None


class Store:
    """Nothing that is added is kept until `commit`, so a crash leaves whole units of work."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / FILE
        try:
            self._db = sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=30)
            (text,) = self._db.execute("SELECT json FROM settings").fetchone()
            self.settings = FORMAT.check(json.loads(text), path)
        except (sqlite3.DatabaseError, json.JSONDecodeError, TypeError) as error:
            raise FORMAT.damaged(path, error) from None
        self.game = find_game(self.settings["game"], **self.settings["options"])

    @classmethod
    def create(
        cls, folder: Path, game: Game, players: Sequence[tuple[str, str]] = (), **settings: Any
    ) -> Self:
        """A new store, which appears whole or not at all. `players` are names with their specs."""
        fields = FORMAT.stamp({"game": game.name, "options": game.options, **settings})
        db = sqlite3.connect(":memory:")
        db.executescript(resources.files(__package__).joinpath("schema.sql").read_text())
        db.execute("INSERT INTO settings VALUES (?)", [json.dumps(fields)])
        rows = [(number, *player) for number, player in enumerate(players)]
        db.executemany("INSERT INTO players VALUES (?, ?, ?, NULL)", rows)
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

    def add_player(self, name: str, spec: str, step: int | None = None) -> Entrant:
        (count,) = self._db.execute("SELECT count(*) FROM players").fetchone()
        entrant = Entrant(count, name, spec, step)
        self._db.execute("INSERT INTO players VALUES (?, ?, ?, ?)", entrant)
        return entrant

    def add_games(self, match: Sequence[int], records: Iterable[GameRecord]) -> None:
        """`match` has the ids of the players, in the order that they were given to `play_block`."""
        self._db.executemany(
            "INSERT INTO games VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                (
                    match[r.swapped],
                    match[1 - r.swapped],
                    r.round,
                    r.seed,
                    r.score,
                    r.ending,
                    r.moves,
                )
                for r in records
            ),
        )

    def add_measures(self, player: int, measures: Mapping[str, float]) -> None:
        rows = [(player, name, value) for name, value in measures.items()]
        self._db.executemany("INSERT INTO measures VALUES (?, ?, ?)", rows)

    def players(self) -> list[Entrant]:
        return [Entrant(*row) for row in self._db.execute("SELECT * FROM players ORDER BY id")]

    def snapshots(self) -> dict[int, Entrant]:
        """A run's own snapshots by step, oldest first."""
        return {entrant.step: entrant for entrant in self.players() if entrant.step is not None}

    def measures(self, name: str) -> dict[int, float]:
        """One measure's value, by player id."""
        return dict(self._db.execute("SELECT player, value FROM measures WHERE name = ?", [name]))

    def has_round(self, match: Sequence[int], number: int) -> bool:
        query = "SELECT 1 FROM games WHERE first = ? AND second = ? AND round = ?"
        return self._db.execute(query, [*match, number]).fetchone() is not None

    def distinct_games(self) -> int:
        """Games that differ in their players, seats or moves."""
        query = "SELECT count(*) FROM (SELECT DISTINCT first, second, moves FROM games)"
        return int(self._db.execute(query).fetchone()[0])

    def tally(self, since: int = 0) -> Tally:
        """The results of the matches in which a player has an id of `since` or more."""
        query = "SELECT first, second, score, round FROM games WHERE first >= ?1 OR second >= ?1"
        rows = np.array(self._db.execute(query, [since]).fetchall(), np.int64).reshape(-1, 4)
        return Tally.of(*rows.T)
