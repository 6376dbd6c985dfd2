"""Exporting a store's games and standings as CSV, JSON and PGN."""

import csv
import dataclasses
import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TextIO

from sparring.core.storage import Format, atomic_open
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.games.chess import notation
from sparring.envs.games.chess.fen import START
from sparring.envs.utility import DECIMALS
from sparring.league.analysis.replays import replay
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.matches.blocks import MOVE_LIMIT, result_of
from sparring.league.reading.spelling import escape_formula
from sparring.league.store.database import Store
from sparring.league.store.games import StoredGame

FORMAT = Format("export", 1)
STANDINGS = "standings.csv"
RESULTS: dict[float, str] = {1: "1-0", 0: "1/2-1/2", -1: "0-1"}
MISTAKE_COLUMNS = ("white_mistakes", "black_mistakes", "thrown_away_at")
RETURN_COLUMNS = ("white_return", "black_return")
TERMINATIONS = {  # PGN's own words. Any other forfeit is a "rules infraction"
    MOVE_LIMIT: "adjudication",
    "engine out of time": "time forfeit",
    "engine crashed": "abandoned",
}


def export(store: Store, summary: LeagueSummary) -> list[Path]:
    """Write the export files into the store's folder, and return their paths."""
    writers: dict[str, Callable[[TextIO, Store, LeagueSummary], None]] = {
        "games.csv": _places_csv if store.game.seats > 2 else _games_csv,
        "results.json": _json,
    }
    if notation.is_standard(store.game):
        writers["games.pgn"] = _pgn
    write_standings(store.folder, summary)
    for name, write in writers.items():
        with _opened(store.folder / name) as file:
            write(file, store, summary)
    return [store.folder / name for name in (STANDINGS, *writers)]


def write_standings(folder: Path, summary: LeagueSummary) -> None:
    rows = [
        vars(row) | {"name": escape_formula(str(row.name))} for row in summary.standings.players
    ]
    unused = () if summary.returns else ("mean_return", "return_low", "return_high")
    with _opened(folder / STANDINGS) as file:
        keys = [key for key in rows[0] if key not in unused]
        writer = csv.DictWriter(file, keys, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)


def _opened(path: Path) -> AbstractContextManager[TextIO]:
    # Without a byte-order mark, Excel misreads accents.
    encoding = "utf-8-sig" if path.suffix == ".csv" else "utf-8"
    return atomic_open(path, "w", encoding=encoding, newline="")


def _games_csv(file: TextIO, store: Store, summary: LeagueSummary) -> None:
    names, solo = list(map(escape_formula, summary.entrants)), store.game.seats == 1
    writer, titles = csv.writer(file), ["player", "score"] if solo else ["white", "black", "result"]
    graded = MISTAKE_COLUMNS if summary.mistakes else ()
    paid = RETURN_COLUMNS if summary.returns else ()
    writer.writerow([*titles, "round", "ending", "moves", *graded, *paid])
    for game, grades in _games_with_mistakes(store, summary):
        outcome = game.score if solo else RESULTS[result_of(game.returns or (game.score, 0), 0)]
        returns = (game.returns or ("", "")) if paid else ()
        seated = (names[player] for player in game.players)
        writer.writerow(
            [*seated, outcome, game.round + 1, game.ending, len(game.moves), *grades, *returns]
        )


def _places_csv(file: TextIO, store: Store, summary: LeagueSummary) -> None:
    """Write a row for each seat of each game, as `rate` reads them."""
    names, writer = list(map(escape_formula, summary.entrants)), csv.writer(file)
    writer.writerow(["game", "round", "seat", "player", "place", "score", "ending", "moves"])
    for number, game in enumerate(store.games(), 1):
        scores = [round(score, DECIMALS) for score in game.returns or ()]
        for seat, (player, score) in enumerate(zip(game.players, scores, strict=True), 1):
            place, rest = 1 + sum(other > score for other in scores), (game.ending, len(game.moves))
            writer.writerow([number, game.round + 1, seat, names[player], place, score, *rest])


def _games_with_mistakes(
    store: Store, summary: LeagueSummary
) -> Iterator[tuple[StoredGame, list[int | None]]]:
    """Yield each game with its values for MISTAKE_COLUMNS, if it has any. Moves count from 1."""
    for number, game in enumerate(store.games()):
        if mistakes := summary.mistakes:
            yield (
                game,
                [*mistakes.counts[number].tolist(), int(mistakes.losing_step[number]) + 1 or None],
            )
        else:
            yield game, []


def _json(file: TextIO, store: Store, summary: LeagueSummary) -> None:
    """Write the standings and then the games, one to a line, so that few are in memory at once."""
    names = list(summary.entrants)
    head: dict[str, Any] = {"game": store.game.spec, **dataclasses.asdict(summary.standings)}
    del head["report"]
    head["mistakes_per_game"] = summary.mistakes_per_game
    head["sprt"] = summary.sprt and dataclasses.asdict(summary.sprt)
    file.write(json.dumps(FORMAT.stamp(head), indent=1).removesuffix("\n}") + ',\n "records": [')
    for number, (game, grades) in enumerate(_games_with_mistakes(store, summary)):
        seated = [names[player] for player in game.players]
        record = game._asdict() | {"players": seated, "round": game.round + 1}
        record["seed"] = store.game.env_seed(game.seed)
        record |= dict(zip(MISTAKE_COLUMNS, grades, strict=False))
        file.write(f"{',' if number else ''}\n  {json.dumps(record)}")
    file.write("\n ]\n}\n")


def _pgn(file: TextIO, store: Store, summary: LeagueSummary) -> None:
    names, rules = list(summary.entrants), store.game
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
