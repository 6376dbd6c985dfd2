"""Standings: Elo ratings and mean returns with 95% intervals, and what those leave out."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

import numpy as np

from sparring.core.notebook import ShownAsReport
from sparring.league.ratings.config import RatingConfig
from sparring.league.ratings.cycles import Cycle, strongest_cycles
from sparring.league.ratings.nash import margin_matrix, nash_mixture, score_matrix
from sparring.league.ratings.notes import caveats, join_names
from sparring.league.ratings.returns import MeanReturns
from sparring.league.ratings.scale import EloFit, Estimate, Strength

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Rating:
    """One player's row in the standings of a game in which the seats compete."""

    name: str
    elo: float
    low: float
    """The lower end of the 95% interval for the distance from the anchors, or from the mean."""
    high: float
    games: int
    wins: int
    """The games in which it alone had the highest return. In a draw, it shared that."""
    draws: int
    losses: int
    los: float | None = None
    """The likelihood of superiority over the next in the standings, where the games can tell."""
    nash_average: float | None = None
    """Its expected score against the field's Nash mixture, or its margin if returns rank it."""
    nash_share: float | None = None
    """Its probability in that mixture."""
    mean_return: float | None = None
    """Its mean return, unless only who wins counts. In a run, that against the anchors."""
    return_low: float | None = None
    """The lower end of that mean's 95% interval, of which `return_high` is the upper."""
    return_high: float | None = None

    @property
    def figure(self) -> float:
        """The number by which the standings are ranked: here the Elo rating."""
        return self.elo


class RankedByReturn(Rating):
    """A row of standings that go by the mean return."""

    @property
    def figure(self) -> float:
        assert self.mean_return is not None
        return self.mean_return


def strength_of(row: Any) -> Strength:
    """Return the figure by which a row is ranked, with its interval."""
    if isinstance(row, RankedByReturn):
        assert row.return_low is not None
        assert row.return_high is not None
        return Strength(row.figure, row.return_low, row.return_high)
    return Strength(row.figure, row.low, row.high)


class Named(Protocol):
    @property
    def name(self) -> str: ...


Row = TypeVar("Row", bound=Named)


@dataclass(frozen=True, kw_only=True)
class Standings(ShownAsReport, Generic[Row]):
    """The ranked players, with notes on the ranking. Index it by name for one player's row."""

    games: int
    players: list[Row]
    """The rows, best first: each a `Rating`, or for single players and teams a `MeanScore`."""
    anchors: dict[str, float] = field(default_factory=dict)
    """The ratings that were given, not fitted. With none, the mean rating is 0."""
    connected: bool = True
    """Whether the games alone, without the prior, put everyone at a finite distance."""
    first_mover: Estimate | None = None
    """The Elo advantage of moving first, if that was fitted."""
    cycles: list[Cycle] = field(default_factory=list)
    """The strongest non-transitive cycles that luck does not explain."""
    paired_games: int = 0
    """Number of games that the intervals count in rounds, because they share an opening."""
    unfinished: int = 0
    """Number of games in a file that had no result, and were skipped."""
    notes: list[str] = field(default_factory=list)
    """Sentences that a reader must know before trusting the results."""
    ranked_by: str = "elo"
    """The field of the rows by which they are ranked: `elo`, `mean_return` or `mean_score`."""
    verdict: str = ""
    """What the games show, in the words with which a report begins."""
    report: Path | None = None
    """The report, if one was written."""

    def __getitem__(self, name: str) -> Row:
        return {player.name: player for player in self.players}[name]

    def standings_frame(self) -> "DataFrame":
        """Return the rows as a pandas DataFrame, without the columns that are empty."""
        import pandas as pd

        return pd.DataFrame(map(vars, self.players)).dropna(axis="columns", how="all")


def elo_standings(fit: EloFit, config: RatingConfig) -> Standings[Rating]:
    """Return the standings for a fit that was made with `config`."""
    names, tally, places = fit.names, fit.tally, fit.places
    nash: list[tuple[float | None, float | None]] = [(None, None)] * len(names)
    if not (fit.groups.max() or places):
        scores = score_matrix(fit)
        mixture = nash_mixture(scores)
        averages = (scores @ mixture).clip(max=0.5)
        nash = list(zip(averages.round(3).tolist(), mixture.round(3).tolist(), strict=True))

    games, paired = int(tally.games.sum()), tally.paired_games
    records = tally.by_player(len(names)).sum(axis=1).tolist()
    if places:
        sizes = np.bincount(places.units)
        games, paired = len(places), int(sizes[sizes > 1].sum())
        records = places.records(len(names)).tolist()
    elos = fit.elos.round(6).tolist()  # so that equals go by name
    order = sorted(range(len(names)), key=lambda player: (-elos[player], names[player]))
    ratings = []
    for player, below in zip(order, [*order[1:], None], strict=True):
        estimate, (losses, draws, wins) = fit.estimate(player), records[player]
        elo = estimate.elo, estimate.low, estimate.high
        record = wins + draws + losses, wins, draws, losses
        los = None if below is None else fit.superiority(player, below)
        ratings.append(Rating(names[player], *elo, *record, los, *nash[player]))
    return Standings(
        games=games,
        players=ratings,
        anchors=fit.anchors,
        connected=not fit.tiers.max(),
        first_mover=fit.first_mover,
        paired_games=paired,
        cycles=[] if places else strongest_cycles(names, tally),
        notes=list(caveats(fit, config)),
    )


def with_returns(
    standings: Standings[Rating], fit: EloFit, names: Sequence[str], means: MeanReturns, ranks: bool
) -> Standings[Rating]:
    """Add the mean returns of the players called `names`. If it `ranks`, all goes by them."""
    ids = {name: number for number, name in enumerate(names) if number in means}
    rows = []
    for row in standings.players:
        mean, low, high = means.mean(ids[row.name]) if row.name in ids else (None, None, None)
        rows.append(replace(row, mean_return=mean, return_low=low, return_high=high))
    if not ranks:
        return replace(standings, players=rows)

    rows = [RankedByReturn(**vars(row)) for row in rows if row.name in ids]
    rows.sort(key=lambda row: (-round(row.figure, 9), row.name))
    nash: dict[str, tuple[float, float]] = {}
    if not (fit.groups.max() or fit.places):
        present = [names.index(name) for name in fit.names]
        margins = margin_matrix(means.matrix()[np.ix_(present, present)])
        mixture = nash_mixture(0.5 + margins / (2 * np.abs(margins).max() or 1))
        averages = (margins @ mixture).clip(max=0).round(3) + 0.0
        pairs = zip(averages.tolist(), mixture.round(3).tolist(), strict=True)
        nash = dict(zip(fit.names, pairs, strict=True))
    for index, row in enumerate(rows):
        below = rows[index + 1 : index + 2]
        los = means.superiority(ids[row.name], ids[below[0].name]) if below else None
        average, share = nash.get(row.name, (None, None))
        rows[index] = replace(row, los=los, nash_average=average, nash_share=share)
    notes = list(standings.notes)
    if fixed := [
        r.name for r in rows if r.return_low == r.return_high and r.name not in standings.anchors
    ]:
        notes.append(
            f"The mean return of {join_names(fixed)} has no interval, since no two rounds of a "
            "match differed."
        )
    return replace(standings, players=rows, cycles=[], notes=notes, ranked_by="mean_return")
