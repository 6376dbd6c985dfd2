"""Stores of versions 1 and 2, which kept only seat 0's result, in tables for two and for one."""

import json
import sqlite3
from contextlib import closing

import pytest

from sparring.envs import InputError
from sparring.envs.registry import find_game
from sparring.league import tournament
from sparring.league.store import schema
from sparring.league.store.database import FILE, Store
from support import payoff_games

OLD_TABLES = """
CREATE TABLE pairs (first, second, round, seed, score, ending, fen, moves);
CREATE TABLE episodes (player, round, seed, score, facts, ending, moves);
"""


def downgrade(folder):
    """Rewrite the folder's store as version 1 would have written it."""
    with Store(folder) as store:
        games, options = list(store.games()), store.settings["options"]
        facts = {p.id: iter(store.facts(p.id)) for p in store.players()}
        settings = store.settings | {"format": "league", "version": 1}
    if "source" in options:
        kept = "source", "arguments", "step_limit", "per_seat", "at_once", "layout", "opening"
        settings["options"] = {key: options[key] for key in kept}
    with closing(sqlite3.connect(folder / FILE)) as db:
        db.executescript(OLD_TABLES)
        for players, number, seed, score, ending, fen, actions, _ in games:
            moves = b"".join(action.to_bytes(2, "little") for action in actions)
            if len(players) == 2:
                row = *players, number, seed, 3 * score, ending, fen, moves
                db.execute("INSERT INTO pairs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
            else:
                row = (
                    *players,
                    number,
                    seed,
                    score,
                    json.dumps(next(facts[players[0]])),
                    ending,
                    moves,
                )
                db.execute("INSERT INTO episodes VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        db.execute("UPDATE settings SET json = ?", [json.dumps(settings)])
        db.executescript("DROP TABLE games; DROP TABLE matches; ALTER TABLE pairs RENAME TO games")
    return games


def play(game, folder, games, **options):
    field = ["random", "random,name=b", "random,name=c"]
    return tournament(
        game, field, games=games, out=folder, workers=0, home=folder.parent, **options
    )


@pytest.mark.parametrize("game", ["forest", "2048"])
def test_reading_changes_nothing_and_the_first_write_migrates(game, tmp_path):
    games = downgrade(play(game, folder := tmp_path / "old", 5).folder)
    before = (folder / FILE).read_bytes()
    with Store(folder) as store:
        assert list(store.games()) == games
    assert (folder / FILE).read_bytes() == before

    resumed, whole = play(game, folder, 9, resume=True), play(game, tmp_path / "new", 9)
    assert resumed.players == whole.players
    with Store(folder) as old, Store(whole.folder) as new:
        assert (list(old.games()), old.facts(0)) == (list(new.games()), new.facts(0))
    with closing(sqlite3.connect(folder / FILE)) as db:
        assert schema.is_current(db)


def test_a_migration_that_fails_leaves_the_file_as_it_was(tmp_path, monkeypatch):
    games = downgrade(play("forest", folder := tmp_path / "old", 4).folder)
    with Store(folder) as store, monkeypatch.context() as patch:
        patch.setattr(schema, "pack_returns", lambda _: 1 / 0)
        with pytest.raises(sqlite3.OperationalError):
            store.change_settings(games=6)
    with Store(folder) as store:
        assert list(store.games()) == games


def test_returns_that_were_never_stored_are_not_made_up(tmp_path):
    game = f"{payoff_games.__file__}:Offers"
    assert not find_game(game).is_win_loss
    downgrade(play(game, folder := tmp_path / "old", 10).folder)
    with pytest.raises(InputError, match="games without returns"):
        play(game, folder, 10, resume=True, rank_by="return")
    result = play(game, folder, 30, resume=True)
    assert (result.ranked_by, result["b"].mean_return) == ("elo", None)
    assert any("ranked only by who won" in note for note in result.notes)
    records = json.loads((folder / "results.json").read_text())["records"]
    assert [record["returns"] is None for record in records] == ([True] * 10 + [False] * 20) * 3
