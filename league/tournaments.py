"""A round robin with the seats swapped, played across Ray workers."""

import contextlib
import itertools
import math
import shlex
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparring.envs.errors import InputError
from sparring.envs.game import Game
from sparring.envs.registry import find_game
from sparring.envs.seeds import check_seed, derive
from sparring.infra.cluster import usable_cores
from sparring.infra.workers import run_jobs
from sparring.league.folders import contents, sole_writer
from sparring.league.limits import MAX_GAMES, MAX_PLAYERS, check_count, check_workers
from sparring.league.matches import Block, GameRecord, blocks, play_block, warm_up
from sparring.league.ratings import Standings, check_anchors
from sparring.league.report import write_report
from sparring.league.store import FILE, Store
from sparring.players.player import Player
from sparring.players.registry import load, load_all
from sparring.players.runs import PathLike, absolute, find_home
from sparring.players.solved import grade


@dataclass(frozen=True)
class TournamentResult(Standings[Any]):
    distinct_games: int
    """Games that differ in their players, seats or moves."""
    folder: Path
    report: Path


@dataclass(frozen=True)
class _Job:
    match: tuple[int, ...]
    block: Block


def tournament(
    game: str,
    players: Sequence[str],
    *,
    games: int = 100,
    seed: int = 0,
    anchors: Mapping[str, float] | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    workers: int | None = None,
    address: str | None = None,
    home: PathLike | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> TournamentResult:
    """Play `games` games between every two of `players`, which are specs, and rate them.

    In a single-player game each plays `games` games, on the same seeds, for its mean score.

    The games and the report go to `out`, by default a new folder in the home. `resume` finishes
    the tournament that the same arguments began there. `workers` defaults to the number of cores,
    and with 0 no Ray starts. `on_progress` is called with the games played and their total.
    """
    variant, root = find_game(game), find_home(home)
    workers = check_workers(usable_cores() if workers is None else workers)
    if resume and out is None:
        raise InputError("--resume needs --out, the folder of the tournament to finish.")
    folder = absolute(out) if out else _fresh_folder(root)
    settings: dict[str, Any] = {
        "kind": "tournament",
        "entries": [str(spec) for spec in players],
        "games": check_count("The number of games", games, 1, MAX_GAMES),
        "seed": check_seed(seed),
        "anchors": {name: float(elo) for name, elo in (anchors or {}).items()},
    }
    if resume:
        entrants = _rejoin(folder, variant, settings, root)
    else:
        entrants = [player for spec in players for player in load_all(str(spec), variant, root)]
        _check_empty(folder)
    _check_field(variant, [player.name for player in entrants], settings)

    with (
        sole_writer(folder),
        Store(folder) if resume else _begin(folder, entrants, settings) as store,
    ):
        try:
            _play_rest(store, entrants, workers, address, on_progress or (lambda *_: None))
            for number, player in enumerate(entrants):
                store.add_measures(number, grade(player) if player.readable else {})
            store.commit()
        except KeyboardInterrupt as stop:
            again = shlex.join(["--out", str(folder), "--resume"])
            stop.add_note(f"The finished games are kept. Add {again} to play the rest.")
            raise
        return TournamentResult(
            **vars(store.standings()),
            distinct_games=store.distinct_games(),
            folder=folder,
            report=write_report(store),
        )


def _fresh_folder(home: Path) -> Path:
    stem = time.strftime("tournament-%Y%m%d-%H%M%S")
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(home / name for name in names if not (home / name).exists())


def _check_field(game: Game, names: list[str], settings: dict[str, Any]) -> None:
    check_count("The number of players", len(names), game.seats, MAX_PLAYERS)
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(f"{name!r} is entered twice. Give one of them ,name=SOMETHING.")
    most = MAX_GAMES // math.comb(len(names), game.seats)
    check_count(f"With {len(names):,} players, --games", settings["games"], 1, most)
    if settings["anchors"] and game.seats == 1:
        raise InputError(f"{game.name} is ranked by mean score, not by Elo: leave out --anchor.")
    check_anchors(settings["anchors"], names)


def _check_empty(folder: Path) -> None:
    if (folder / FILE).exists():
        raise InputError(f"{folder} holds games. Add --resume to finish, or name another --out.")
    if contents(folder):
        raise InputError(f"{folder} is not empty. Name another --out.")


def _begin(folder: Path, players: list[Player], settings: dict[str, Any]) -> Store:
    _check_empty(folder)  # again, now that the lock is held
    game = players[0].game
    return Store.create(folder, game, players, opening_steps=game.opening_steps, **settings)


def _rejoin(folder: Path, game: Game, settings: dict[str, Any], home: Path) -> list[Player]:
    """The players of an unfinished tournament, as they were when it began."""
    if not (folder / FILE).is_file():
        raise InputError(f"{folder} holds no tournament to resume. Leave out --resume.")
    with Store(folder) as store:
        began = {**store.settings, "game": store.game.spec}
        for key, value in {"game": game.spec, **settings}.items():
            if began.get(key) != value:
                raise InputError(
                    f"{folder} began with {key} {began.get(key)!r}, not {value!r}. "
                    "Resume it with the same arguments."
                )
        players = []
        for entrant in store.players():
            players.append(load(entrant.spec, game, home=home))
            players[-1].name = entrant.name
            store.entrant_of(players[-1])
        return players


def _play_rest(
    store: Store,
    players: list[Player],
    workers: int,
    address: str | None,
    on_progress: Callable[[int, int], None],
) -> None:
    """Play the blocks that the store lacks. Each is committed whole, so none is recorded twice."""
    games, seed, opening_steps = (store.settings[key] for key in ("games", "seed", "opening_steps"))
    game = players[0].game
    matches = list(itertools.combinations(range(len(players)), game.seats))
    # Single players all get the same seeds.
    seeds = [seed if game.seats == 1 else int(derive(seed, *match)[0]) for match in matches]
    jobs = [
        _Job(match, block)
        for match, own_seed in zip(matches, seeds, strict=True)
        for block in blocks(own_seed, games, opening_steps)
        if not store.has_round(match, block.start // game.seats)
    ]
    jobs.sort(key=lambda job: job.block.start)  # so that an unfinished one is still balanced
    warm_up(game)
    total = games * len(matches)
    played = total - sum(job.block.stop - job.block.start for job in jobs)
    on_progress(played, total)
    work = [(job, job.match) for job in jobs]
    with contextlib.closing(
        run_jobs(_play, work, players, min(workers, len(jobs)), address)
    ) as done:
        for job, records in done:
            store.add_games(job.match, records)
            store.commit()
            played += len(records)
            on_progress(played, total)


def _play(job: _Job, *players: Player) -> list[GameRecord]:
    return play_block(job.block, *players)
