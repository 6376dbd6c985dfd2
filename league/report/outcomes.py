"""The games, divided by seat and by how they ended."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sparring.league.findings import Findings
from sparring.league.ratings.scale import Scale
from sparring.league.report.cross_table import Record


class Seats(NamedTuple):
    everyone: Record
    """That of seat 0."""
    players: dict[str, list[Record]]


class Ending(NamedTuple):
    reason: str
    games: int
    of_lead: Record
    """Alone, its games all count as draws."""


def by_seat(scale: Scale, shown: Sequence[str]) -> Seats:
    records = scale.tally.by_player(len(scale.names))
    own = {name: records[scale.names.index(name)].tolist() for name in shown}
    players = {name: [Record(*seat) for seat in seats] for name, seats in own.items()}
    return Seats(Record(*records[:, 0].sum(axis=0).tolist()), players)


def by_ending(findings: Findings, seats: int, lead: str) -> list[Ending]:
    """The commonest first."""
    counts, own = findings.endings, findings.entrants[lead].id
    totals: Counter[str] = Counter()
    for (_, reason, _), count in counts.items():
        totals[reason] += count
    return [
        Ending(reason, count // seats, Record(*(counts[own, reason, r] for r in (-1, 0, 1))))
        for reason, count in totals.most_common()
    ]
