"""Standings of single players or teams: mean scores with 95% intervals, all on the same seeds."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import scipy
from scipy.special import stdtrit

from sparring.core.arrays import Bools, Floats
from sparring.envs.game import Game
from sparring.league.ratings.notes import join_names
from sparring.league.ratings.scale import Strength
from sparring.league.ratings.standings import Standings


@dataclass(frozen=True)
class MeanScore:
    """One player's row in the standings of a single-player game."""

    name: str
    mean_score: float
    low: float
    """The lower end of Student's 95% interval, of which `high` is the upper."""
    high: float
    games: int
    wins: int
    """How often it outscored another player on the same seed. Each game counts once for each."""
    draws: int
    losses: int

    @property
    def figure(self) -> float:
        """The number by which the standings are ranked: here the mean score."""
        return self.mean_score


@dataclass(frozen=True)
class TeamScore(MeanScore):
    """The row of a player in a cooperative game, for the team in which it has every seat."""

    mean_return: float
    return_low: float
    return_high: float
    elo: float = 0.0
    """As release 0.1 gave it, for which every such game was a draw."""

    @classmethod
    def of(cls, row: MeanScore) -> "TeamScore":
        return cls(
            **vars(row), mean_return=row.mean_score, return_low=row.low, return_high=row.high
        )


def score_standings(
    names: Sequence[str], scores: Floats, repeats: Bools | None = None
) -> Standings[MeanScore]:
    """Return the standings for `scores`, (players, rounds), with NaN for a game not played.

    `repeats` marks the games that could not have differed from an earlier one.
    """
    played = ~np.isnan(scores)
    repeats = np.zeros_like(played) if repeats is None else repeats
    records = np.zeros((len(names), 3), int)
    for column, present in zip(scores.T, played.T, strict=True):
        values = column[present]
        lower, not_higher = (
            np.sort(values).searchsorted(values, side) for side in ("left", "right")
        )
        records[present] += np.column_stack(
            [lower, not_higher - lower - 1, len(values) - not_higher]
        )
    players = [
        MeanScore(names[n], *interval(scores[n, mask], repeats[n, mask]), int(mask.sum()), *record)
        for n, (mask, record) in enumerate(zip(played, records.tolist(), strict=True))
        if mask.any()
    ]
    players.sort(key=lambda player: (-player.mean_score, player.name))
    distinct = dict(zip(names, (played & ~repeats).sum(axis=1).tolist(), strict=True))
    notes = list(_caveats(players, distinct))
    return Standings(games=int(played.sum()), players=players, notes=notes, ranked_by="mean_score")


def _caveats(players: Sequence[MeanScore], distinct: Mapping[str, int]) -> Iterator[str]:
    """Yield the reasons why an interval has no width, or rests on fewer games than were played."""
    if names := [p.name for p in players if p.games == 1]:
        yield f"{join_names(names)} played only one game, which gives no interval: play more."
    if names := [p.name for p in players if distinct[p.name] == 1 < p.games]:
        yield (
            f"{join_names(names)} only repeated one game, which counts once and gives no interval."
        )
    if names := [p.name for p in players if 1 < distinct[p.name] < p.games]:
        yield f"{join_names(names)} repeated some games move for move. Intervals count each once."
    if constant := [p.name for p in players if distinct[p.name] > 1 and p.low == p.high]:
        test = scipy.stats.binomtest(
            0, min(distinct[name] for name in constant), alternative="less"
        )
        share = test.proportion_ci().high  # Clopper and Pearson's one-sided 95% bound
        yield (
            f"The score of {join_names(constant)} never varied, so its interval has no width. "
            f"Up to {100 * share:.2g}% of further games could still score otherwise."
        )


def interval(scores: Floats, repeats: Bools | None = None) -> Strength:
    """Return the mean and the ends of Student's 95% interval. One game gives it no width.

    With `repeats`, it is the narrowest interval around the mean that holds that of the other games.

    This avoids `scipy.stats`, whose import raises the CPU time of `sparring evaluate 2048 random`
    from 1.9 s to 2.8 s, and of `sparring rate` on a small file from 1.7 s to 2.3 s. The intervals
    that those commands never need do use it, through SciPy's lazy import.
    """
    if not np.ptp(scores):  # rounding would give equal fractions a trace of variance
        return Strength(*[float(scores[0])] * 3)
    mean, distinct = float(scores.mean()), scores if repeats is None else scores[~repeats]
    margin, count = abs(mean - float(distinct.mean())), len(distinct)
    if count > 1:
        margin += float(stdtrit(count - 1, 0.975) * distinct.std(ddof=1) / count**0.5)
    return Strength(mean, mean - margin, mean + margin)


def mean_facts(game: Game, facts: Sequence[Mapping[str, int]]) -> dict[str, float]:
    """Return metrics such as `mean_lines`, from the facts of each game."""
    names = [name for name in facts[0] if name not in game.counted_facts]
    return {f"mean_{name}": fmean(one[name] for one in facts) for name in names}


def count_facts(game: Game, facts: Sequence[Mapping[str, int]]) -> dict[str, dict[int, int]]:
    """Return the number of games for each value of facts such as `max_tile`, in rising order."""
    return {
        name: dict(sorted(Counter(one[name] for one in facts).items()))
        for name in game.counted_facts
    }


def readable_score(score: float) -> str:
    """Format a score as a whole number, or with three digits if it is small."""
    return f"{score:,.0f}" if abs(score) >= 100 else f"{score + 0.0:.3g}"
