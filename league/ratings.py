"""Standings: Elo ratings with 95% intervals, on a scale that anchors fix."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sparring.envs.arrays import Floats, Ints
from sparring.envs.errors import InputError, unknown
from sparring.league.elo import Tally, fit

ELO = 400 / math.log(10)  # points for each unit of strength
Z95 = 1.959964
PRIOR = 1.0
MAX_ANCHOR = 100_000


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

    @property
    def figure(self) -> float:
        return self.elo


class Named(Protocol):
    @property
    def name(self) -> str: ...


Row = TypeVar("Row", bound=Named)


@dataclass(frozen=True)
class Standings(Generic[Row]):
    games: int
    players: list[Row]
    """Best first: each a `Rating`, or in a single-player game a `MeanScore`."""
    anchors: dict[str, float]
    """The ratings that were given, not fitted. With none, the mean rating is 0."""
    notes: list[str]
    """What a reader must know before trusting the figures."""

    def __getitem__(self, name: str) -> Row:
        return {player.name: player for player in self.players}[name]


def rate(
    results: Iterable[tuple[str, str, float]],
    *,
    anchors: Mapping[str, float] | None = None,
    prior: float = PRIOR,
) -> Standings[Rating]:
    """Ratings from independent games, each `(first, second, the first's score: 1, 0.5 or 0)`.

    `anchors` fixes some players' ratings. Without any, `random` is 0 if it played, and otherwise
    the mean is 0. `prior` is the number of virtual draws for each player.
    """
    ids: dict[str, int] = {}
    rows = []
    for number, (first, second, score) in enumerate(results, 1):
        if score not in (0, 0.5, 1):
            raise InputError(f"Game {number} has the score {score!r}. A score is 1, 0.5 or 0.")
        if first == second:
            raise InputError(f"In game {number}, {first!r} plays itself. Give each side a name.")
        seats = ids.setdefault(first, len(ids)), ids.setdefault(second, len(ids))
        rows.append((*seats, int(2 * score - 1), number))
    if not rows:
        raise InputError("There are no games to rate.")
    return standings(list(ids), Tally.of(*np.array(rows).T), anchors, prior)


def read_anchors(pairs: Iterable[str]) -> dict[str, float]:
    """Anchors from `NAME=ELO`. The last `=` divides, since a name may hold one."""
    anchors: dict[str, float] = {}
    for pair in pairs:
        name, _, elo = pair.rpartition("=")
        if name in anchors:
            raise InputError(f"{name!r} is anchored twice: keep one.")
        try:
            anchors[name] = float(elo if name else "")
        except ValueError:
            raise InputError(f"Cannot read the anchor {pair!r}: write it as NAME=ELO.") from None
    return anchors


def check_anchors(anchors: Mapping[str, float], names: Sequence[str]) -> None:
    for name, elo in anchors.items():
        if name not in names:
            raise unknown("anchor", name, names)
        if not abs(elo) <= MAX_ANCHOR:
            raise InputError(
                f"The anchor {name!r} needs a rating within ±{MAX_ANCHOR:,}, not {elo}."
            )


def standings(
    names: Sequence[str],
    tally: Tally,
    anchors: Mapping[str, float] | None = None,
    prior: float = PRIOR,
) -> Standings[Rating]:
    """The standings of the players in `tally`. Those of `names` without a game are left out."""
    if not 0 <= prior < math.inf:
        raise InputError(f"The prior is a number of virtual draws, 0 or more, not {prior}.")
    random_played = "random" in names and names.index("random") in np.append(tally.a, tally.b)
    anchors = dict(anchors or ({"random": 0.0} if random_played else {}))
    check_anchors(anchors, names)
    fixed = {names.index(name): elo / ELO for name, elo in anchors.items()}

    count = len(names)
    groups = _groups(count, tally.a, tally.b)
    if prior == 0:
        _check_finite(tally, groups)
    # A group without an anchor is fitted around any one member, and then centred.
    adrift = [np.flatnonzero(groups == g) for g in np.setdiff1d(groups, groups[list(fixed)])]
    pinned = fixed | {int(members[0]): 0.0 for members in adrift}
    strengths, covariance = fit(tally, count, pinned, prior)
    variances = covariance.diagonal().copy()
    for members in adrift:
        block = covariance[np.ix_(members, members)]
        strengths[members] -= strengths[members].mean()
        variances[members] += block.mean() - 2 * block.mean(axis=1)

    ratings = _ratings(names, tally, strengths * ELO, np.sqrt(variances.clip(0)) * ELO, anchors)
    notes = [note for rating in ratings if (note := _perfect_score(rating))]
    unbeaten = next((rating for rating in ratings if not rating.losses), ratings[0])
    if ratings[0].losses and not unbeaten.losses and unbeaten.wins:
        notes.append(f"{unbeaten.name} never lost, yet is not first: draws cost it points.")
    if adrift and len(set(groups[tally.a])) > 1:
        notes.insert(0, "Some groups of players never met: compare ratings only within a group.")
    return Standings(int(tally.games.sum()), ratings, anchors, notes)


def _ratings(
    names: Sequence[str], tally: Tally, elos: Floats, errors: Floats, anchors: Mapping[str, float]
) -> list[Rating]:
    sides = (tally.wins, tally.losses), (tally.draws, tally.draws), (tally.losses, tally.wins)
    records = np.array([tally.by_player(*side, len(names)) for side in sides], int).T.tolist()
    ratings = []
    for name, fitted, error, record in zip(names, elos, errors, records, strict=True):
        elo, margin = float(anchors.get(name, fitted)), Z95 * float(error)
        if sum(record):
            ratings.append(Rating(name, elo, elo - margin, elo + margin, sum(record), *record))
    return sorted(ratings, key=lambda rating: (-rating.elo, rating.name))


def _groups(count: int, sources: Ints, targets: Ints, connection: str = "weak") -> Ints:
    graph = coo_array((np.ones(len(sources)), (sources, targets)), shape=(count, count))
    labels: Ints = connected_components(graph, connection=connection)[1]
    return labels


def _check_finite(tally: Tally, groups: Ints) -> None:
    """Without a prior, each part of a group must have taken points from the rest."""
    a_scored, b_scored = tally.points > 0, tally.points < tally.games
    sources = np.concatenate([tally.a[a_scored], tally.b[b_scored]])
    targets = np.concatenate([tally.b[a_scored], tally.a[b_scored]])
    if _groups(len(groups), sources, targets, "strong").max() > groups.max():
        raise InputError(
            "Some players won every game against the rest, so with no prior their lead is "
            "infinite. Use a prior above 0."
        )


def _perfect_score(rating: Rating) -> str | None:
    if rating.games not in (rating.wins, rating.losses):
        return None
    verb = "won" if rating.wins else "lost"
    return f"{rating.name} {verb} every game, so its true distance from the others may be larger."
