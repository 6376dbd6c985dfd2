"""Every player's score against every other, as the cells of a heat map."""

import itertools
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from sparring.league.ratings import Standings
from sparring.league.store import Store

MOST_SHOWN = 24


class Cell(NamedTuple):
    wins: int
    draws: int
    losses: int

    @property
    def score(self) -> float:
        return (self.wins + self.draws / 2) / (self.wins + self.draws + self.losses)


class Row(NamedTuple):
    rank: int
    name: str
    cells: list[Cell | None]


def cross_table(store: Store, table: Standings[Any], keep: Collection[str]) -> list[Row]:
    """Rows and columns, best first."""
    ids = {entrant.name: entrant.id for entrant in store.players()}
    ranks = {player.name: rank for rank, player in enumerate(table.players, 1)}
    shown = thinned(list(ranks), keep, MOST_SHOWN)
    cells = _met(store) if store.game.seats == 2 else _compared(store, [ids[n] for n in shown])
    return [
        Row(ranks[name], name, [cells.get((ids[name], ids[other])) for other in shown])
        for name in shown
    ]


def thinned(names: Sequence[str], keep: Collection[str], most: int) -> list[str]:
    """Those in `keep`, and as many of the others as there is room for, evenly spaced."""
    others = [name for name in names if name not in keep]
    room = min(max(most - len(keep), 2), len(others))
    spaced = {others[round(place)] for place in np.linspace(0, len(others) - 1, room)}
    return [name for name in names if name in keep or name in spaced]


def _met(store: Store) -> dict[tuple[int, int], Cell]:
    tally, cells = store.tally(), {}
    columns = (tally.a, tally.b, tally.wins, tally.draws, tally.losses)
    for a, b, wins, draws, losses in np.column_stack(columns).tolist():
        cells[a, b], cells[b, a] = Cell(wins, draws, losses), Cell(losses, draws, wins)
    return cells


def _compared(store: Store, players: Sequence[int]) -> dict[tuple[int, int], Cell]:
    """In a single-player game, the higher score on a seed wins."""
    scores, cells = store.scores(), {}
    for a, b in itertools.permutations(players, 2):
        leads = np.sign(scores[a] - scores[b])
        cell = Cell(*(int(np.sum(leads == result)) for result in (1, 0, -1)))
        if any(cell):
            cells[a, b] = cell
    return cells
