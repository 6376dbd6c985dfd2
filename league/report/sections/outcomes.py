"""The report's results by seat, and by how the games ended."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparring.league.analysis.matchups import WdlRecord
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.ratings.scale import EloFit
from sparring.league.store.database import Store


class Seats(NamedTuple):
    """The results by seat, of all games and of each shown player."""

    everyone: WdlRecord
    """The record of seat 0 over all games."""
    players: dict[str, list[WdlRecord]]


class Ending(NamedTuple):
    """The games that ended for one reason."""

    reason: str
    games: int
    of_lead: WdlRecord
    """The featured player's record in them. A single player's games all count as draws."""


def by_seat(fit: EloFit, shown: Sequence[str]) -> Seats:
    """Return the results by seat, with a row for each of the `shown` players."""
    records = fit.tally.by_player(len(fit.names))
    counts = {name: records[fit.names.index(name)].tolist() for name in shown}
    players = {name: [WdlRecord(*seat) for seat in seats] for name, seats in counts.items()}
    return Seats(WdlRecord(*records[:, 0].sum(axis=0).tolist()), players)


def returns_by_seat(
    store: Store, summary: LeagueSummary, shown: Sequence[str]
) -> dict[str | None, list[float | None]]:
    """Return the mean return in each seat: of all games under None, and of the `shown` players."""
    outcomes = store.outcomes()
    players, returns = (
        each.reshape(len(outcomes), -1).T for each in (outcomes.players, outcomes.returns)
    )
    masks = {None: players >= 0} | {name: players == summary.entrants[name].id for name in shown}
    return {
        name: [
            round(np.mean(r[m]), 3) if m.any() else None for r, m in zip(returns, mask, strict=True)
        ]
        for name, mask in masks.items()
    }


def by_ending(summary: LeagueSummary, seats: int, lead: str) -> list[Ending]:
    """Return the reasons for which games ended, commonest first."""
    counts, lead_id = summary.endings, summary.entrants[lead].id
    totals: Counter[str] = Counter()
    for (_, reason, _), count in counts.items():
        totals[reason] += count
    return [
        Ending(reason, count // seats, WdlRecord(*(counts[lead_id, reason, r] for r in (-1, 0, 1))))
        for reason, count in totals.most_common()
    ]
