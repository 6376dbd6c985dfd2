"""Every player's score against every other, as the cells of a heat map."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from sparring.league.elo import Tally
from sparring.league.ratings import Standings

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


def cross_table(
    names: Sequence[str], tally: Tally, table: Standings, keep: Collection[str]
) -> list[Row]:
    """Rows and columns, best first. A large field is thinned to `keep` and evenly spaced ranks."""
    cells = {}
    columns = (tally.a, tally.b, tally.wins, tally.draws, tally.losses)
    for a, b, wins, draws, losses in np.column_stack(columns).tolist():
        cells[names[a], names[b]] = Cell(wins, draws, losses)
        cells[names[b], names[a]] = Cell(losses, draws, wins)

    ranks = {rating.name: rank for rank, rating in enumerate(table.players, 1)}
    others = [name for name in ranks if name not in keep]
    room = min(max(MOST_SHOWN - len(keep), 2), len(others))
    spaced = {others[round(place)] for place in np.linspace(0, len(others) - 1, room)}
    shown = [name for name in ranks if name in keep or name in spaced]
    return [Row(ranks[name], name, [cells.get((name, other)) for other in shown]) for name in shown]
