"""Standings: Elo ratings with 95% intervals, and beside them what Elo leaves out."""

from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from sparring.league.ratings.cycles import Cycle, strongest_cycles
from sparring.league.ratings.method import Method
from sparring.league.ratings.nash import nash_mixture, score_matrix
from sparring.league.ratings.notes import caveats
from sparring.league.ratings.scale import Estimate, Scale


@dataclass(frozen=True)
class Rating:
    name: str
    elo: float
    low: float
    """With `high`, the 95% interval of the rating's distance from the anchors, or from the mean."""
    high: float
    games: int
    wins: int
    draws: int
    losses: int
    los: float | None = None
    """The likelihood of superiority over the next in the standings, where the games can tell."""
    nash_average: float | None = None
    """Its expected score against the Nash mixture of the field. None if that is not connected."""
    nash_share: float | None = None
    """Its own share of that mixture."""

    @property
    def figure(self) -> float:
        return self.elo


class Named(Protocol):
    @property
    def name(self) -> str: ...


Row = TypeVar("Row", bound=Named)


@dataclass(frozen=True, kw_only=True)
class Standings(Generic[Row]):
    games: int
    players: list[Row]
    """Best first: each a `Rating`, or in a single-player game a `MeanScore`."""
    anchors: dict[str, float] = field(default_factory=dict)
    """The ratings that were given, not fitted. With none, the mean rating is 0."""
    connected: bool = True
    """Whether the games alone, without the prior, put everyone at a finite distance."""
    first_mover: Estimate | None = None
    """What moving first is worth, if that was fitted."""
    cycles: list[Cycle] = field(default_factory=list)
    """The strongest that luck does not explain."""
    paired_games: int = 0
    """Those that the intervals count two by two, as they share an opening."""
    unfinished: int = 0
    """The games in a file that had no result, and were skipped."""
    notes: list[str] = field(default_factory=list)
    """What a reader must know before trusting the figures."""

    def __getitem__(self, name: str) -> Row:
        return {player.name: player for player in self.players}[name]


def standings(scale: Scale, method: Method) -> Standings[Rating]:
    """`method` is the one that `scale` was fitted by."""
    names, tally = scale.names, scale.tally
    nash: list[tuple[float | None, float | None]] = [(None, None)] * len(names)
    if not scale.groups.max():
        scores = score_matrix(scale)
        mixture = nash_mixture(scores)
        averages = (scores @ mixture).clip(max=0.5)
        nash = list(zip(averages.round(3).tolist(), mixture.round(3).tolist(), strict=True))

    records = tally.by_player(len(names)).sum(axis=1).tolist()
    elos = scale.elos.round(6).tolist()  # so that equals go by name
    order = sorted(range(len(names)), key=lambda player: (-elos[player], names[player]))
    ratings = []
    for player, below in zip(order, [*order[1:], None], strict=True):
        own, (losses, draws, wins) = scale.estimate(player), records[player]
        record = wins + draws + losses, wins, draws, losses
        los = None if below is None else scale.superiority(player, below)
        ratings.append(
            Rating(names[player], own.elo, own.low, own.high, *record, los, *nash[player])
        )
    return Standings(
        games=int(tally.games.sum()),
        players=ratings,
        anchors=scale.anchors,
        connected=not scale.tiers.max(),
        first_mover=scale.first_mover,
        paired_games=tally.paired_games,
        cycles=strongest_cycles(names, tally),
        notes=list(caveats(scale, method)),
    )
