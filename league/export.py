"""A store's games and standings as CSV, JSON and PGN, for other programs."""

import csv
import dataclasses
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TextIO

from sparring.envs.chess import notation
from sparring.envs.chess.fen import START
from sparring.envs.compiled_game import CompiledGame
from sparring.league.findings import Findings
from sparring.league.matches import MOVE_LIMIT
from sparring.league.reading.spelling import guarded
from sparring.league.replays import replay
from sparring.league.store import Store, StoredGame
from sparring.players.storage import Format, replacing

FORMAT = Format("export", 1)
RESULTS: dict[float, str] = {1: "1-0", 0: "1/2-1/2", -1: "0-1"}
GRADES = ("white_mistakes", "black_mistakes", "thrown_away_at")
TERMINATIONS = {  # PGN's own words. Any other forfeit is a "rules infraction"
    MOVE_LIMIT: "adjudication",
    "engine out of time": "time forfeit",
    "engine crashed": "abandoned",
}


def export(store: Store, findings: Findings) -> list[Path]:
    """Write the files into the store's folder."""
    writers: dict[str, Callable[[TextIO, Store, Findings], None]] = {
        "standings.csv": _standings_csv,
        "games.csv": _games_csv,
        "results.json": _json,
    }
    if notation.is_standard(store.game):
        writers["games.pgn"] = _pgn
    for name, write in writers.items():
        # Without a byte-order mark, Excel misreads accents.
        encoding = "utf-8-sig" if name.endswith(".csv") else "utf-8"
        with replacing(store.folder / name, "w", encoding=encoding, newline="") as file:
            write(file, store, findings)
    return [store.folder / name for name in writers]


def _standings_csv(file: TextIO, _: Store, findings: Findings) -> None:
    rows = [vars(row) | {"name": guarded(row.name)} for row in findings.table.players]
    writer = csv.DictWriter(file, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)


def _games_csv(file: TextIO, store: Store, findings: Findings) -> None:
    names, solo = list(map(guarded, findings.entrants)), store.game.seats == 1
    writer, titles = csv.writer(file), ["player", "score"] if solo else ["white", "black", "result"]
    graded = GRADES if findings.mistakes else ()
    writer.writerow([*titles, "round", "ending", "moves", *graded])
    for game, grades in _graded(store, findings):
        outcome = game.score if solo else RESULTS[game.score]
        seated = (names[player] for player in game.players)
        writer.writerow([*seated, outcome, game.round + 1, game.ending, len(game.moves), *grades])


def _graded(store: Store, findings: Findings) -> Iterator[tuple[StoredGame, list[int | None]]]:
    """Each game with its GRADES, if it has any. Moves count from 1."""
    for number, game in enumerate(store.games()):
        if found := findings.mistakes:
            yield game, [*found.counts[number].tolist(), int(found.fatal[number]) + 1 or None]
        else:
            yield game, []


def _json(file: TextIO, store: Store, findings: Findings) -> None:
    """The games go last, one to a line, so that they never all have to be in memory."""
    names = list(findings.entrants)
    head: dict[str, Any] = {"game": store.game.spec, **dataclasses.asdict(findings.table)}
    head["mistakes_per_game"] = findings.mistakes_per_game
    head["sprt"] = findings.sprt and dataclasses.asdict(findings.sprt)
    file.write(json.dumps(FORMAT.stamp(head), indent=1).removesuffix("\n}") + ',\n "records": [')
    for number, (game, grades) in enumerate(_graded(store, findings)):
        seated = [names[player] for player in game.players]
        record = game._asdict() | {"players": seated, "round": game.round + 1}
        record |= dict(zip(GRADES, grades, strict=False))
        file.write(f"{',' if number else ''}\n  {json.dumps(record)}")
    file.write("\n ]\n}\n")


def _pgn(file: TextIO, store: Store, findings: Findings) -> None:
    names, rules = list(findings.entrants), store.game
    assert isinstance(rules, CompiledGame)
    for game in store.games():
        first, *positions = replay(rules, game)
        fen = rules.fen_of(first.state)
        moves = notation.algebraic(fen, (position.move for position in positions if position.legal))
        tags = {
            "Event": store.folder.name,
            "Site": "?",
            "Date": store.settings.get("date", "????.??.??"),
            "Round": str(game.round + 1),
            "White": names[game.players[0]],
            "Black": names[game.players[1]],
            "Result": RESULTS[game.score],
            **({} if fen == START else {"SetUp": "1", "FEN": fen}),
            "PlyCount": str(len(moves)),
            "Termination": _termination(rules, game),
        }
        file.write(notation.as_pgn(tags, moves, game.ending))


def _termination(rules: CompiledGame, game: StoredGame) -> str:
    usual = "normal" if game.ending in rules.endings[1:] else "rules infraction"
    return TERMINATIONS.get(game.ending.partition(":")[0], usual)
