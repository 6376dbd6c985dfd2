"""The SQLite file that holds every rated game of a run or a tournament."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from sparring.core.errors import InputError, unknown_name
from sparring.core.storage import write_atomically
from sparring.envs.game import Game
from sparring.envs.registry import GAMES, stored_game
from sparring.envs.wrappers.compiled_game import CompiledGameProxy
from sparring.envs.wrappers.game import EnvGame
from sparring.league.matches.blocks import GameRecord
from sparring.league.store import schema
from sparring.league.store.games import OF_PLAYER, GameQueries
from sparring.league.store.schema import FORMAT
from sparring.players.player import Player
from sparring.players.snapshots.runs import absolute
from sparring.players.solvers import exact_metric
from sparring.players.solvers.solution import OPTIMAL_MOVE_RATE, ExactMetric

FILE = "league.db"
ACCESS_ERRORS = ("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_BUSY")  # the file is not damaged
MAIN = "main"  # the role of the policy that a run is for


class Entrant(NamedTuple):
    """A player as the store records it."""

    id: int
    """The player's number, counted from 0 in order of entry."""
    name: str
    spec: str
    checksum: str | None
    step: int | None
    role: str | None
    """The role of a run's own snapshot. Other players have neither this nor a `step`."""


class Store(GameQueries):
    """The database of a run or a tournament: its settings, players, games and measures.

    Nothing that is added is kept until `commit`, so a crash leaves whole units of work. A file of
    an older version is read through a migrated copy in memory, until the first write migrates it.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / FILE
        try:
            self._db = self._file = sqlite3.connect(
                f"{path.as_uri()}?mode=rw", uri=True, timeout=30
            )
            if self._db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("some of its pages are damaged")
            (text,) = self._db.execute("SELECT json FROM settings").fetchone()
            self.settings = FORMAT.check(json.loads(text), path)
            if not schema.is_current(self._file):
                self._db = sqlite3.connect(":memory:")
                self._file.backup(self._db)
                self._migrate()
            self._db.execute("SELECT role, returns FROM players, games LIMIT 0")
        except (sqlite3.DatabaseError, json.JSONDecodeError, TypeError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(ACCESS_ERRORS):
                raise InputError(
                    f"Cannot open the league {path}: {error}. Check that it exists, that you may "
                    "read and write it, and that no other program holds it."
                ) from None
            raise FORMAT.read_error(path, error) from None
        self.game = stored_game(self.settings["game"], self.settings["options"])
        self._code: Game | None = None

    @classmethod
    def create(
        cls, folder: Path, game: Game, players: Sequence[Player] = (), **settings: Any
    ) -> Self:
        """Create a store in the folder atomically, and open it."""
        if isinstance(game, CompiledGameProxy) and exact_metric(game):
            settings["solved"] = True
        fields = FORMAT.stamp({"game": game.name, "options": game.options, **settings})
        db = sqlite3.connect(":memory:")
        schema.create_tables(db)
        db.execute("INSERT INTO settings VALUES (?)", [json.dumps(fields)])
        rows = [(number, p.name, p.spec, p.checksum) for number, p in enumerate(players)]
        db.executemany("INSERT INTO players VALUES (?, ?, ?, ?, NULL, NULL)", rows)
        db.commit()
        write_atomically(folder / FILE, db.serialize())
        db.close()
        return cls(folder)

    @classmethod
    def find(cls, name: str, home: Path) -> Self:
        """Open the store of a run or a tournament, by its name in the home or by its folder."""
        for folder in (absolute(home / name), absolute(name)):
            if (folder / FILE).is_file():
                return cls(folder)
        raise unknown_name("run", name, sorted(path.parent.name for path in home.glob(f"*/{FILE}")))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()
        self._file.close()

    @property
    def exact_metric(self) -> ExactMetric | None:
        """The exact measure of its players. For a user's game, it is known from the settings."""
        return OPTIMAL_MOVE_RATE if self.settings.get("solved") else exact_metric(self.game)

    @property
    def is_users_game(self) -> bool:
        return isinstance(self.game, EnvGame)

    def annotate_with(self, game: Game) -> None:
        """Have `annotation` work anew from now on, with the game that the command was given."""
        if self.is_users_game:
            self._code = game
            self._write("DELETE FROM annotations", [])

    def annotation(self, about: object, work_out: Callable[[Game], Any]) -> Any:
        """Return JSON data that takes the game's code to work out. `about` tells it from others.

        For a user's game it is stored after `annotate_with`, and otherwise it is read, or is None.
        """
        if not self.is_users_game:
            return work_out(self.game)
        key = hashlib.sha256(repr(about).encode()).hexdigest()
        if self._code:
            row = key, json.dumps(work_out(self._code))
            self._write("INSERT OR REPLACE INTO annotations VALUES (?, ?)", row)
            self.commit()
        found = self._db.execute("SELECT json FROM annotations WHERE key = ?", [key]).fetchone()
        return found and json.loads(found[0])

    def commit(self) -> None:
        self._db.commit()

    def copy_to(self, target: sqlite3.Connection) -> None:
        """Copy the database as of one commit, even while another process writes to it."""
        self._db.backup(target)

    def change_settings(self, **changes: Any) -> None:
        self.settings |= changes
        self._write("UPDATE settings SET json = ?", [json.dumps(FORMAT.stamp(self.settings))])

    def add_player(
        self, player: Player, step: int | None = None, role: str | None = None
    ) -> Entrant:
        """Add a player, and return its entry. Only a run's own snapshot has `step` and `role`."""
        (count,) = self._db.execute("SELECT count(*) FROM players").fetchone()
        name, spec = (player.name, player.spec) if step is None else (None, None)
        row = count, name, spec, player.checksum, step, role
        self._write("INSERT INTO players VALUES (?, ?, ?, ?, ?, ?)", row)
        return self._entrant(*row)

    def add_games(self, match: Sequence[int], records: Iterable[GameRecord]) -> int:
        """Add the games that are not stored yet, and return their count.

        `match` has the ids of the players, in the order that they were given to `play_block`.
        """
        key, rows = schema.match_key(match), []
        for r in records:
            seated = schema.pack_players([match[index] for index in r.seating])
            outcome = schema.pack_returns(r.returns), r.result_only, json.dumps(r.facts), r.ending
            rows.append((key, r.number, r.round, r.seed, seated, *outcome, r.fen, r.moves))
        if rows:
            self._write("INSERT INTO matches (players) VALUES (?) ON CONFLICT DO NOTHING", [key])
        values = "(SELECT id FROM matches WHERE players = ?)" + ", ?" * 10
        return self._write(f"INSERT INTO games VALUES ({values}) ON CONFLICT DO NOTHING", *rows)

    def replace_player(self, number: int, player: Player) -> None:
        """Give an entrant's place to another player, and delete its games and measures."""
        self._write(f"DELETE FROM games WHERE {OF_PLAYER}", [number])
        self._write("DELETE FROM measures WHERE player = ?", [number])
        change = "UPDATE players SET spec = ?, checksum = ? WHERE id = ?"
        self._write(change, [player.spec, player.checksum, number])

    def add_measures(self, player: int, measures: Mapping[str, float]) -> None:
        """Store a player's exact measures, such as exploitability, by name."""
        rows = [(player, name, value) for name, value in measures.items()]
        self._write("INSERT OR REPLACE INTO measures VALUES (?, ?, ?)", *rows)

    def players(self) -> list[Entrant]:
        """Return all entrants, in order of id."""
        rows = self._db.execute("SELECT * FROM players ORDER BY id")
        return [self._entrant(*row) for row in rows]

    def entrant_of(self, player: Player) -> Entrant | None:
        """Return the entrant with the player's name, if any. Refuse if it is another player."""
        found = next((entrant for entrant in self.players() if entrant.name == player.name), None)
        if found and (found.spec, found.checksum) != (player.spec, player.checksum):
            now = player.spec if player.spec != found.spec else "other weights"
            raise InputError(
                f"In {self.folder}, {player.name!r} has games as {found.spec}, and now stands for "
                f"{now}. Bring that player back, or give this one another name."
            )
        return found

    def snapshots(self) -> dict[int, Entrant]:
        """Return a run's own snapshots by step, oldest first."""
        return {entrant.step: entrant for entrant in self.players() if entrant.step is not None}

    def measures(self, name: str) -> dict[int, float]:
        """Return the values of one exact measure, by player id."""
        return dict(self._db.execute("SELECT player, value FROM measures WHERE name = ?", [name]))

    def measures_of(self, player: int) -> dict[str, float]:
        """Return one player's exact measures, by name."""
        return dict(self._db.execute("SELECT name, value FROM measures WHERE player = ?", [player]))

    def _write(self, statement: str, *rows: Sequence[object]) -> int:
        """Run the statement on the file for each row, and return the number of changes."""
        if self._db is not self._file:
            self._db.close()
            self._db = self._file
            self._migrate()
        return max(self._db.executemany(statement, rows).rowcount, 0)

    def _migrate(self) -> None:
        if not schema.is_current(self._db):
            schema.migrate(self._db, result_only=self.settings["game"] not in GAMES)

    def _entrant(self, number: int, name: Any, spec: Any, *rest: Any) -> Entrant:
        entrant = Entrant(number, name, spec, *rest)
        if entrant.step is None:
            return entrant
        name = f"{self.folder.name}@{entrant.step}"
        return entrant._replace(name=name, spec=name)
