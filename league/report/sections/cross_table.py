"""The report's cross-table: each player's score or mean return against each other one."""

import itertools
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from sparring.league.analysis.matchups import WdlRecord
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.ratings.scale import EloFit
from sparring.league.ratings.scores import readable_score
from sparring.league.report.rendering import percent

MAX_SHOWN = 24


class Cell(NamedTuple):
    text: str
    details: str
    lean: float
    """From -1 for the worst that a cell can show, to +1 for the best."""

    @classmethod
    def of(cls, record: WdlRecord) -> "Cell":
        return cls(percent(record.score).replace("%", ""), str(record), 2 * record.score - 1)


class Row(NamedTuple):
    """One player's records against each of the shown players."""

    rank: int
    name: str
    cells: list[Cell | None]


def cross_table(summary: LeagueSummary, keep: Collection[str]) -> list[Row]:
    """Return the rows of the cross-table, best first. The columns are in the same order."""
    ranks = {player.name: rank for rank, player in enumerate(summary.standings.players, 1)}
    shown = thinned(list(ranks), keep, MAX_SHOWN)
    if summary.by_return or (summary.returns and not summary.fit):
        cells = _mean_returns(summary, shown)
    else:
        fit = summary.fit
        records = _match_records(fit, shown) if fit else _seed_records(summary, shown)
        cells = {pair: Cell.of(record) for pair, record in records.items()}
    return [Row(ranks[name], name, [cells.get((name, other)) for other in shown]) for name in shown]


def thinned(names: Sequence[str], keep: Collection[str], limit: int) -> list[str]:
    """Return the names in `keep`, and evenly spaced others up to about `limit` in all."""
    others = [name for name in names if name not in keep]
    count = min(max(limit - len(keep), 2), len(others))
    spaced = {others[round(index)] for index in np.linspace(0, len(others) - 1, count)}
    return [name for name in names if name in keep or name in spaced]


def _mean_returns(summary: LeagueSummary, shown: Sequence[str]) -> dict[tuple[str, str], Cell]:
    """Return each player's mean return with each other. A team of one player is on the diagonal."""
    assert summary.returns is not None
    ids = [summary.entrants[name].id for name in shown]
    means = summary.returns.matrix()[np.ix_(ids, ids)]
    if not summary.fit:
        np.fill_diagonal(means, [summary.standings[name].figure for name in shown])
    known = means[~np.isnan(means)]
    if not len(known):
        return {}
    middle = (known.max() + known.min()) / 2 if known.min() > 0 or known.max() < 0 else 0.0
    leans, cells = (means - middle) / (np.abs(known - middle).max() or 1), {}
    for row, column in np.argwhere(~np.isnan(means)):
        text = readable_score(round(means[row, column], 3))
        cells[shown[row], shown[column]] = Cell(
            text, f"a mean return of {text}", leans[row, column]
        )
    return cells


def _match_records(fit: EloFit, shown: Sequence[str]) -> dict[tuple[str, str], WdlRecord]:
    tally, names, cells = fit.tally, fit.names, {}
    wanted = np.isin(names, shown)
    for match in np.flatnonzero(wanted[tally.a] & wanted[tally.b]):
        a, b, record = names[tally.a[match]], names[tally.b[match]], tally.records[match].tolist()
        cells[a, b], cells[b, a] = WdlRecord(*record), WdlRecord(*reversed(record))
    return cells


def _seed_records(summary: LeagueSummary, shown: Sequence[str]) -> dict[tuple[str, str], WdlRecord]:
    """Return the records in a single-player game, where the higher score on a seed wins."""
    assert summary.scores is not None
    scores, cells = dict(zip(summary.entrants, summary.scores[0], strict=True)), {}
    for a, b in itertools.permutations(shown, 2):
        if any(cell := WdlRecord.on_seeds(scores[a], scores[b])):
            cells[a, b] = cell
    return cells
