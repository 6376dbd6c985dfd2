"""`rate`: standings from games that were played elsewhere."""

import dataclasses
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from sparring.core.errors import InputError
from sparring.envs.utility import vary_in_size
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.export import STANDINGS, write_standings
from sparring.league.ratings.config import PRIOR, RatingConfig
from sparring.league.ratings.notes import join_names
from sparring.league.ratings.returns import MeanReturns
from sparring.league.ratings.scale import EloFit
from sparring.league.ratings.standings import Rating, Standings, elo_standings, with_returns
from sparring.league.reading.placings import Placings
from sparring.league.reading.results import Results
from sparring.league.report.page import FILE as REPORT
from sparring.league.report.page import write_results_report
from sparring.league.store.database import FILE, Entrant
from sparring.league.store.folders import lock_folder
from sparring.players.snapshots.runs import PathLike, absolute

OUR_REPORT = b'<p class="kind">Sparring ratings'  # as results.html begins
UNEVEN = (
    "A mean score takes no account of who the opponents were, and these players did not all meet "
    "equally often. Elo does: --rank-by elo goes by that."
)


def rate(
    results: PathLike | Iterable[PathLike | tuple[str, str, float]],
    *,
    anchors: Mapping[str, float] | None = None,
    prior: float = PRIOR,
    first_mover: bool = False,
    strict: bool = False,
    encoding: str | None = None,
    rank_by: str | None = None,
    out: PathLike | None = None,
) -> Standings[Rating]:
    """Rate the players of PGN or CSV files, or of games as `(first, second, the first's score)`.

    A score is 1, 0.5 or 0. `anchors` fixes some players' ratings. Without any, `random` is 0 if it
    played, and otherwise the mean is 0. `prior` is the number of virtual draws for each player.
    `first_mover` fits what moving first is worth, too. Where the files have each player's score in
    each game, the players are ranked by its mean, unless `rank_by` is "elo".

    A file's games that cannot be rated, such as byes and forfeits, are skipped and counted in the
    notes. `strict` refuses them instead. `encoding` is that of the files, if not the one detected.
    `out` is a folder to write a report and the standings into.
    """
    config, games, seen = RatingConfig(anchors or {}, prior, first_mover, rank_by), Results(), set()
    folder = None if out is None else _report_folder(out)
    entries = [results] if isinstance(results, str | os.PathLike) else results
    for number, entry in enumerate(entries, 1):
        if isinstance(entry, str | os.PathLike):
            path = absolute(entry)
            if path.resolve() in seen:
                raise InputError(f"{path} is given twice, which would count its games twice.")
            seen.add(path.resolve())
            games.read(path, strict, encoding)
            continue
        first, second, score = entry
        try:
            if score not in (0, 0.5, 1):
                raise InputError(f"a score is 1, 0.5 or 0, not {score!r}.")
            if first == second:
                raise InputError(f"{first!r} plays itself. Give each side its own name.")
            games.add(first, second, int(2 * score - 1))
        except InputError as problem:
            raise InputError(f"Game {number}: {problem}") from None
    if not games.names:
        raise InputError(" ".join(["There are no games to rate.", *games.notes()]))
    if games.placings and games.has_pairs:
        raise InputError("Rate the files that have a row for each player apart from the others.")
    if rank_by == "return" and not (games.placings and games.placings.by_score()):
        raise InputError("These games have no scores to rank by: leave out --rank-by.")
    summary = _summary_of(games, config)
    if folder is None:
        return summary.standings
    source = join_names(sorted(path.name for path in seen)) if seen else "games from a program"
    with lock_folder(folder):
        report = write_results_report(summary, folder, source, has_seats=games.has_pairs)
        write_standings(folder, summary)
    return dataclasses.replace(summary.standings, report=report)


def _report_folder(out: PathLike) -> Path:
    folder = absolute(out)
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder with --out.")
    if (folder / FILE).exists():
        raise InputError(f"{folder} has the report of a run or a tournament. Name another --out.")
    is_ours = (folder / REPORT).is_file() and OUR_REPORT in (folder / REPORT).read_bytes()
    for name in () if is_ours else (REPORT, STANDINGS):
        if (folder / name).exists():
            raise InputError(f"{folder} has a {name} of its own. Name another --out.")
    return folder


def _summary_of(games: Results, config: RatingConfig) -> LeagueSummary:
    names, means = games.names, None
    if games.placings:
        standings, fit, means = _rate_placings(names, games.placings, config)
    else:
        standings = elo_standings(fit := EloFit.of(names, games.tally(), config), config)
    standings = dataclasses.replace(
        standings, unfinished=games.unfinished, notes=[*standings.notes, *games.notes()]
    )
    entrants = {name: Entrant(n, name, name, None, None, None) for n, name in enumerate(names)}
    summary = LeagueSummary(standings, fit, entrants, standings.games, Counter(), returns=means)
    return summary.with_verdict()


def _rate_placings(
    names: list[str], games: Placings, config: RatingConfig
) -> tuple[Standings[Rating], EloFit, MeanReturns | None]:
    places, scores = games.by_place(), games.by_score()
    if are_pairs := len(places.players) == 2 * len(places):
        fit = EloFit.of(names, places.tally(), config)
    else:
        fit = EloFit.of_places(names, places, config)
    standings = elo_standings(fit, config)
    if not scores:
        return standings, fit, None
    vary = not are_pairs or vary_in_size(scores.returns.reshape(-1, 2))
    order = np.lexsort((-scores.returns, -places.returns, places.games))
    if rises := ((np.diff(scores.returns[order]) > 0) & (np.diff(places.games) == 0)).any():
        standings.notes.append("A better place does not always have a higher score here.")
    ranks = config.rank_by == "return" if config.rank_by else vary and not rises
    met = fit.tally.games
    if ranks and (np.ptp(met) or len(met) < len(names) * (len(names) - 1) / 2):
        standings.notes.append(UNEVEN)
    means = MeanReturns(scores, len(names), None, False)
    return with_returns(standings, fit, names, means, ranks), fit, means
