"""The store's tables, how values are packed into them, and the migration from older versions."""

import json
import sqlite3
import struct
from collections.abc import Sequence
from importlib import resources

from sparring.core.storage import Format

FORMAT = Format("league", 3)
PLAYER_TYPE, RETURN_TYPE = "<i4", "<f8"

# Versions 1 and 2 had a table of games for two, with only seat 0's result, and one of episodes.
MIGRATION = """
ALTER TABLE games RENAME TO pairs;
{schema}
INSERT INTO matches (players)
    SELECT json_array(a, b) FROM (
        SELECT DISTINCT min(first, second) AS a, max(first, second) AS b FROM pairs ORDER BY a, b
    );
INSERT INTO matches (players) SELECT DISTINCT json_array(player) FROM episodes ORDER BY player;
INSERT INTO games
    SELECT id, 2 * round + (first > second), round, seed, pack_players(first, second),
        pack_returns((score > 0) - (score < 0), (score < 0) - (score > 0)), {result_only:d},
        json_object(), ending, fen, moves
    FROM pairs JOIN matches ON players = json_array(min(first, second), max(first, second));
INSERT INTO games
    SELECT id, round, round, seed, pack_players(player), pack_returns(score), 0,
        facts, ending, NULL, moves
    FROM episodes JOIN matches ON players = json_array(player);
DROP TABLE pairs;
DROP TABLE episodes;
UPDATE settings SET json = json_set(json, '$.version', {version});
"""


def create_tables(db: sqlite3.Connection) -> None:
    db.executescript(_schema())


def is_current(db: sqlite3.Connection) -> bool:
    (text,) = db.execute("SELECT json FROM settings").fetchone()
    return bool(json.loads(text)["version"] >= FORMAT.version)


def migrate(db: sqlite3.Connection, result_only: bool) -> None:
    """Bring an older database up to date, in one transaction. Its caller has the folder's lock.

    `result_only` is whether its games for two may have had returns other than their results.
    """
    db.create_function("pack_players", -1, lambda *ids: pack_players(ids))
    db.create_function("pack_returns", -1, lambda *returns: pack_returns(returns))
    steps = MIGRATION.format(schema=_schema(), result_only=result_only, version=FORMAT.version)
    with db:  # which rolls back after an error
        db.executescript(f"BEGIN IMMEDIATE; {steps}")


def match_key(players: Sequence[int]) -> str:
    """Return the text by which `matches` knows these players."""
    return json.dumps(sorted(map(int, players)), separators=(",", ":"))


def pack_players(players: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(players)}i", *players)


def unpack_players(blob: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(blob) // 4}i", blob)


def pack_returns(returns: Sequence[float]) -> bytes:
    return struct.pack(f"<{len(returns)}d", *returns)


def unpack_returns(blob: bytes) -> tuple[float, ...]:
    return struct.unpack(f"<{len(blob) // 8}d", blob)


def _schema() -> str:
    return resources.files(__package__).joinpath("schema.sql").read_text()
