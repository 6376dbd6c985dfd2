"""`tournament`: from a user's arguments to standings, a report and exports."""

import itertools
import math
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from sparring.envs.errors import InputError
from sparring.envs.registry import find_game
from sparring.envs.shipped import located
from sparring.infra.errors import ServiceError
from sparring.league.export import export
from sparring.league.findings import Findings, method_of
from sparring.league.folders import contents, sole_writer
from sparring.league.limits import check_workers
from sparring.league.matches import Opening
from sparring.league.ratings.method import Method
from sparring.league.ratings.sprt import Sprt
from sparring.league.ratings.standings import Standings
from sparring.league.reading.books import read_book
from sparring.league.report import write_report
from sparring.league.store import FILE, Store
from sparring.league.tournaments.schedule import play_rest
from sparring.league.tournaments.terms import Terms
from sparring.league.tournaments.tracking import log_tournament
from sparring.players.registry import load_all
from sparring.players.runs import PathLike, absolute, find_home
from sparring.players.solved import grade

MOST_EXPORTED = 500_000  # moves. Writing more out can take longer than playing them did


@dataclass(frozen=True, kw_only=True)
class TournamentResult(Standings[Any]):
    distinct_games: int
    """Games that differ in their players, seats, start or moves."""
    mistakes_per_game: dict[str, float]
    """By name, as the table grades every move. Only Forest has them."""
    sprt: Sprt | None
    folder: Path
    report: Path
    exports: list[Path]
    mlflow_run_id: str | None
    """None if MLflow could not be used. `notes` then says why."""


def tournament(
    game: str,
    players: Sequence[str],
    *,
    games: int | None = None,
    gauntlet: bool = False,
    sprt: Sequence[float | str] | None = None,
    book: PathLike | None = None,
    opening_plies: int | None = None,
    max_plies: int | None = None,
    seed: int = 0,
    anchors: Mapping[str, float] | None = None,
    prior: float | None = None,
    first_mover: bool = False,
    out: PathLike | None = None,
    resume: bool = False,
    workers: int | None = None,
    address: str | None = None,
    home: PathLike | None = None,
    on_progress: Callable[[int, int, Sprt | None], None] | None = None,
) -> TournamentResult:
    """Play `games` games (100) between every two of `players`, which are specs, and rate them.

    In a single-player game each plays `games` games, on the same seeds, for its mean score. In a
    `gauntlet` the first spec meets the others, who do not meet. `sprt` is `(elo0, elo1)`, with or
    without `alpha, beta`: the match of two players stops when it is decided, or at 20,000 games.

    Games start with `opening_plies` random moves, or from a `book` whose lines are cut to so many.
    They are drawn after `max_plies`. `anchors`, `prior` and `first_mover` are as for `rate`.

    The games and the report go to `out`, by default a new folder in the home. `resume` finishes
    the tournament that the same arguments began there, and keeps its way of rating unless that is
    given anew. `workers` defaults to the cores of the machine or cluster, and with 0 no Ray starts.
    `on_progress` gets the games played, their total and any SPRT.
    """
    variant, root = find_game(game), find_home(home)
    workers = None if workers is None else check_workers(workers)
    folder = _folder(out, resume, root)
    terms = Terms.of(players, games, seed, gauntlet, sprt, opening_plies, max_plies)
    openings: list[Opening] = []
    if book is not None:
        rounds, plies = math.ceil(terms.games / 2), terms.opening_plies
        openings, checksum = read_book(absolute(located(book)), variant, rounds, plies, terms.seed)
        terms = replace(terms, book=checksum)

    if resume:
        with Store(folder) as store:
            entrants = terms.rejoin(store, variant, root)
            method, challengers = method_of(store), store.settings["challengers"]
    else:
        entries = [load_all(spec, variant, root) for spec in terms.entries]
        entrants = list(itertools.chain(*entries))
        method, challengers = Method(), len(entries[0]) if gauntlet and entries else 0
    method = Method(
        {name: float(elo) for name, elo in (anchors or method.anchors).items()},
        method.prior if prior is None else prior,
        first_mover or method.first_mover,
    )
    longest = max((len(opening.moves) for opening in openings), default=0)
    terms.check(variant, [player.name for player in entrants], challengers, method, longest)

    with sole_writer(folder):
        if not resume:
            _check_empty(folder)  # again, now that the lock is held
            began = {"kind": "tournament", "date": time.strftime("%Y.%m.%d"), **asdict(terms)}
            began |= {"challengers": challengers, "opening_steps": terms.opening_steps(variant)}
            Store.create(folder, variant, entrants, **began).close()
        with Store(folder) as store:
            store.change_settings(games=terms.games, book_size=len(openings), **asdict(method))
            store.commit()
            try:
                progress = on_progress or (lambda *_: None)
                play_rest(store, entrants, openings, workers, address, progress)
                for number, player in enumerate(entrants):
                    store.add_measures(number, grade(player) if player.readable else {})
                store.commit()
                return _conclude(store, root)
            except KeyboardInterrupt as stop:
                again = shlex.join(["--out", str(folder), "--resume"])
                stop.add_note(f"The finished games are kept. Add {again} to play the rest.")
                raise


def default_name(resume: bool) -> str:
    """Of the folder, where no `out` is given."""
    if resume:
        raise InputError("--resume needs --out, the folder of the tournament to finish.")
    return time.strftime("tournament-%Y%m%d-%H%M%S")


def _folder(out: PathLike | None, resume: bool, home: Path) -> Path:
    if not out:
        stem = default_name(resume)
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        return next(home / name for name in names if not (home / name).exists())
    folder = absolute(out)
    if not resume:
        _check_empty(folder)
    elif not (folder / FILE).is_file():
        raise InputError(f"{folder} holds no tournament to resume. Leave out --resume.")
    return folder


def _check_empty(folder: Path) -> None:
    if (folder / FILE).exists():
        raise InputError(f"{folder} holds games. Add --resume to finish, or name another --out.")
    if contents(folder):
        raise InputError(f"{folder} is not empty. Name another --out.")


def _conclude(store: Store, home: Path) -> TournamentResult:
    findings = Findings.of(store)
    report, notes, exports, run_id = write_report(store, findings), [], [], None
    if findings.sprt:
        notes.append(findings.sprt.verdict(*findings.entrants))
    if store.size()[1] <= MOST_EXPORTED:
        exports = export(store, findings)
    else:
        command = shlex.join(["sparring", "export", str(store.folder)])
        notes.append(f"There are too many games to export unasked. For that, run: {command}")
    try:
        run_id = log_tournament(store, findings, [report, *exports], home)
    except ServiceError as error:
        cause = " ".join(str(error).splitlines())
        notes.append(f"The tournament was not logged, but --resume tries again. {cause}")
    return TournamentResult(
        **vars(replace(findings.table, notes=[*findings.table.notes, *notes])),
        distinct_games=findings.distinct_games,
        mistakes_per_game=findings.mistakes_per_game,
        sprt=findings.sprt,
        folder=store.folder,
        report=report,
        exports=exports,
        mlflow_run_id=run_id,
    )
