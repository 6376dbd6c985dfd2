"""Every player's score against every other, as the cells of a heat map."""

import itertools
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from sparring.league.findings import Findings
from sparring.league.ratings.scale import Scale
from sparring.league.store import Store

MOST_SHOWN = 24


class Record(NamedTuple):
    losses: int
    draws: int
    wins: int

    @property
    def score(self) -> float:
        return (self.wins + self.draws / 2) / sum(self)

    def __str__(self) -> str:
        return f"won {self.wins:,}, drew {self.draws:,}, lost {self.losses:,}"


class Row(NamedTuple):
    rank: int
    name: str
    cells: list[Record | None]


def cross_table(store: Store, findings: Findings, keep: Collection[str]) -> list[Row]:
    """Rows and columns, best first."""
    ranks = {player.name: rank for rank, player in enumerate(findings.table.players, 1)}
    shown = thinned(list(ranks), keep, MOST_SHOWN)
    cells = _met(findings.scale, shown) if findings.scale else _compared(store, findings, shown)
    return [Row(ranks[name], name, [cells.get((name, other)) for other in shown]) for name in shown]


def thinned(names: Sequence[str], keep: Collection[str], most: int) -> list[str]:
    """Those in `keep`, and as many of the others as there is room for, evenly spaced."""
    others = [name for name in names if name not in keep]
    room = min(max(most - len(keep), 2), len(others))
    spaced = {others[round(place)] for place in np.linspace(0, len(others) - 1, room)}
    return [name for name in names if name in keep or name in spaced]


def _met(scale: Scale, shown: Sequence[str]) -> dict[tuple[str, str], Record]:
    tally, names, cells = scale.tally, scale.names, {}
    wanted = np.isin(names, shown)
    for match in np.flatnonzero(wanted[tally.a] & wanted[tally.b]):
        a, b, record = names[tally.a[match]], names[tally.b[match]], tally.records[match].tolist()
        cells[a, b], cells[b, a] = Record(*record), Record(*reversed(record))
    return cells


def _compared(
    store: Store, findings: Findings, shown: Sequence[str]
) -> dict[tuple[str, str], Record]:
    """In a single-player game, the higher score on a seed wins."""
    scores, cells = dict(zip(findings.entrants, store.scores(), strict=True)), {}
    for a, b in itertools.permutations(shown, 2):
        leads = np.sign(scores[a] - scores[b])
        cell = Record(*(int(np.sum(leads == result)) for result in (-1, 0, 1)))
        if any(cell):
            cells[a, b] = cell
    return cells
