"""`tournament`: from a user's arguments to standings, a report and exports."""

import dataclasses
import itertools
import math
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sparring.core import notebook
from sparring.core.errors import InputError
from sparring.core.user_code.job_files import local_path
from sparring.core.user_code.loading import UserCodeError
from sparring.envs.registry import GameLike, find_game
from sparring.infra.errors import ServiceError
from sparring.league.analysis.league_fit import rating_config
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.export import export
from sparring.league.limits import check_workers
from sparring.league.matches.blocks import Opening
from sparring.league.matches.field import Field
from sparring.league.matches.scheduler import Scheduler, check_timeout
from sparring.league.ratings.config import RatingConfig
from sparring.league.ratings.sprt import Sprt
from sparring.league.ratings.standings import Standings
from sparring.league.reading.books import read_book
from sparring.league.report import write_report
from sparring.league.store.database import FILE, Store
from sparring.league.store.folders import contents, lock_folder, unwritable
from sparring.league.tournaments.config import TournamentConfig
from sparring.league.tournaments.entrants import (
    check_named,
    keep_snapshots,
    newcomers,
    reload_players,
    replace_changed,
)
from sparring.league.tournaments.newcomers import grown
from sparring.league.tournaments.schedule import play_rest
from sparring.league.tournaments.tracking import log_tournament
from sparring.players.registry import PlayerLike, load_all, player_specs
from sparring.players.snapshots.runs import PathLike, absolute, find_home
from sparring.players.solvers import grade

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_EXPORTED_MOVES = 500_000  # writing more out can take longer than playing them did


@dataclass(frozen=True, kw_only=True)
class TournamentResult(Standings[Any]):
    """The standings of a tournament, and the files that it wrote."""

    distinct_games: int
    """Number of games that differ in their players, seats, start or moves."""
    mistakes_per_game: dict[str, float]
    """Mean mistakes a game by player name, graded by perfect play. Only Forest has them."""
    sprt: Sprt | None
    folder: Path
    report: Path = dataclasses.field()
    exports: list[Path]
    mlflow_run_id: str | None
    """The id of the MLflow run, or None if MLflow could not be used. `notes` then says why."""

    def games_frame(self) -> "DataFrame":
        """Return the games as a pandas DataFrame, with a row for each seat."""
        from sparring.league import frames

        return frames.games(self.folder)


class _GamesPlayed(NamedTuple):
    played: int
    total: int

    @property
    def done(self) -> float:
        return self.played / self.total

    def __str__(self) -> str:
        return f"{self.played:,} of {self.total:,} games"


def tournament(
    game: GameLike,
    players: Sequence[PlayerLike] | Mapping[str, PlayerLike],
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
    replace: Sequence[str] = (),
    timeout: float | None = None,
    encoding: str | None = None,
    rank_by: str | None = None,
    add: bool = False,
    opponents: int | None = None,
) -> TournamentResult:
    """Play `games` games (100) at every table of `players`, and rate them.

    A player is a spec, a `Player` or a function, and a mapping gives each a name.

    In a single-player or cooperative game each plays `games` games, on the same seeds, for its mean
    score. In a `gauntlet` the first spec is at every table. `sprt` is `(elo0, elo1)`, with or
    without `alpha, beta`: the match of two players stops when it is decided, or at 20,000 games.

    Games start with `opening_plies` random moves, or from a `book` whose lines are cut to so many.
    They are drawn after `max_plies`. `anchors`, `prior` and `first_mover` are as for `rate`. Where
    returns vary in size the players are ranked by their mean, unless `rank_by` is "elo".

    The games and the report go to `out`, by default a new folder in the home. `resume` finishes
    the tournament that the same arguments began there, and keeps its way of rating unless that is
    given anew. `workers` defaults to the cores of the machine or cluster, and with 0 no Ray starts.
    `on_progress` gets the games played, their total and any SPRT.

    `add` enters the players in the tournament in `out`, whose settings hold, and plays the games
    that are missing. With `opponents`, each meets only so many: those that tell most about it.

    A resume plays the games of the players named in `replace` again. A call of a user's code that
    takes over `timeout` seconds (300) fails. `encoding` is that of the book.
    """
    variant, root = find_game(game), find_home(home)
    workers = None if workers is None else check_workers(workers)
    folder, continues = _given_folder(out, resume, add), resume or add
    replace = [replace] if isinstance(replace, str) else replace
    if replace and not continues:
        raise InputError("--replace is for a tournament that has begun: add --resume.")
    if opponents is not None and not add:
        raise InputError("--opponents is for the players that --add enters.")
    config = TournamentConfig.of(
        variant, player_specs(players), games, seed, gauntlet, sprt, opening_plies, max_plies
    )
    specs, timeout = config.entries, check_timeout(timeout)
    if add and folder:
        with Store(folder) as store:
            config = config.added_to(store, has_games=games is not None)
        if config.book and book is None:
            raise InputError(f"{folder} began with an opening book. Give the same --book.")
    openings: list[Opening] = []
    if book is not None:
        rounds, plies = math.ceil(config.games / 2), config.opening_plies
        path = absolute(local_path(book))
        openings, checksum = read_book(path, variant, rounds, plies, config.seed, encoding)
        config = dataclasses.replace(config, book=checksum)

    if continues and folder:
        with Store(folder) as store:
            config.check_resumed(store, variant)
            check_named(store, specs)
            entrants, rating = reload_players(store, variant, root, replace), rating_config(store)
            if rank_by == "return" != rating.rank_by and store.result_only_games().any():
                raise InputError(f"{folder} has games without returns: leave out --rank-by.")
            entered, field = len(entrants), Field.of(variant, len(entrants), store.settings)
            if add:
                entrants += newcomers(specs, entrants, variant, root)
                field = grown(store, len(entrants), opponents, rank_by)
    else:
        entries = [load_all(spec, variant, root) for spec in specs]
        entrants, rating = list(itertools.chain(*entries)), RatingConfig()
        entered = len(entrants)
        field = Field(variant, entered, len(entries[0]) if gauntlet and entries else 0)
    anchors = {**rating.anchors, **(anchors or {})} if add else anchors
    rating = RatingConfig(
        {name: float(elo) for name, elo in (anchors or rating.anchors).items()},
        rating.prior if prior is None else prior,
        first_mover or rating.first_mover,
        rank_by or rating.rank_by,
    )
    longest = max((len(opening.moves) for opening in openings), default=0)
    config.check(field, [player.name for player in entrants], rating, longest)
    scheduler = Scheduler(config.games, workers, address, timeout)

    folder = folder or _new_folder(root)
    with lock_folder(folder):
        if not continues:
            _check_empty(folder)  # again, now that the lock is held
            settings = {"kind": "tournament", "date": time.strftime("%Y.%m.%d"), **asdict(config)}
            settings["challengers"] = field.challengers
            settings["opening_steps"] = config.opening_steps(variant)
            Store.create(folder, variant, entrants, **settings).close()
        with Store(folder) as store:
            if len(store.players()) != entered:
                raise InputError(f"Players have just been added to {folder}. Repeat the command.")
            if continues:
                replace_changed(store, entrants, replace)
            keep_snapshots(folder, entrants)
            for player in entrants[entered:]:
                store.add_player(player)
            if entrants[entered:]:
                added = [*store.settings.get("added", ()), *specs]
                store.change_settings(added=added, quotas=list(field.quotas.items()))
            store.change_settings(games=config.games, book_size=len(openings), **asdict(rating))
            store.commit()
            again = shlex.join(["--out", str(folder), "--resume"])
            try:
                show = notebook.progress_display()
                progress = on_progress or (lambda n, total, _: show(_GamesPlayed(n, total)))
                play_rest(store, entrants, openings, scheduler, progress)
                for number, player in enumerate(entrants):
                    if store.exact_metric and player.readable and not store.measures_of(number):
                        store.add_measures(number, grade(player))
                store.commit()
                store.annotate_with(variant)
                return _write_results(store, root)
            except KeyboardInterrupt as stop:
                stop.add_note(f"The finished games are kept. Add {again} to play the rest.")
                raise
            except UserCodeError as error:
                raise UserCodeError(
                    f"{error}\nOnce it is fixed, add {again} to play the rest."
                ) from error


def default_name(resume: bool, add: bool = False) -> str:
    """Return the name of a tournament's folder, where no `out` is given."""
    if add:
        raise InputError("--add needs --out, the folder of the tournament to enter.")
    if resume:
        raise InputError("--resume needs --out, the folder of the tournament to finish.")
    return time.strftime("tournament-%Y%m%d-%H%M%S")


def _new_folder(home: Path) -> Path:
    """Make a folder under the default name, which other commands may be taking at this moment."""
    stem = default_name(resume=False)
    for number in itertools.count(1):
        folder = home / (f"{stem}-{number}" if number > 1 else stem)
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        except OSError as error:
            raise unwritable(home, error.strerror) from None
        break
    return folder


def _given_folder(out: PathLike | None, resume: bool, add: bool) -> Path | None:
    if not out:
        default_name(resume, add)  # which refuses both
        return None
    folder = absolute(out)
    if not (resume or add):
        _check_empty(folder)
    elif not (folder / FILE).is_file():
        verb, flag = ("add to", "--add") if add else ("resume", "--resume")
        raise InputError(f"{folder} holds no tournament to {verb}. Leave out {flag}.")
    return folder


def _check_empty(folder: Path) -> None:
    if (folder / FILE).exists():
        raise InputError(
            f"{folder} holds games. Add --resume to finish, --add to enter more players, or name "
            "another --out."
        )
    if contents(folder):
        raise InputError(f"{folder} is not empty. Name another --out.")


def _write_results(store: Store, home: Path) -> TournamentResult:
    """Write the report and the exports, log them to MLflow, and return the result."""
    summary = LeagueSummary.of(store)
    report, notes, exports, run_id = write_report(store, summary), [], [], None
    if summary.sprt:
        notes.append(summary.sprt.verdict(*summary.entrants))
    if store.size()[1] <= MAX_EXPORTED_MOVES:
        exports = export(store, summary)
    else:
        command = shlex.join(["sparring", "export", str(store.folder)])
        notes.append(f"There are too many games to export unasked. For that, run: {command}")
    try:
        run_id = log_tournament(store, summary, [report, *exports], home)
    except ServiceError as error:
        cause = " ".join(str(error).splitlines())
        notes.append(f"The tournament was not logged, but --resume tries again. {cause}")
    notes = [*summary.standings.notes, *notes]
    return TournamentResult(
        **vars(dataclasses.replace(summary.standings, notes=notes, report=report)),
        distinct_games=summary.distinct_games,
        mistakes_per_game=summary.mistakes_per_game,
        sprt=summary.sprt,
        folder=store.folder,
        exports=exports,
        mlflow_run_id=run_id,
    )
