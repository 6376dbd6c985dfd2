"""Standings in a single-player game: mean scores with 95% intervals, all on the same seeds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from scipy.special import stdtrit

from sparring.envs.arrays import Floats
from sparring.envs.game import Game
from sparring.league.ratings.scale import Strength
from sparring.league.ratings.standings import Standings


@dataclass(frozen=True)
class MeanScore:
    name: str
    mean_score: float
    low: float
    """With `high`, Student's 95% interval."""
    high: float
    games: int
    wins: int
    """How often it outscored another player on the same seed."""
    draws: int
    losses: int

    @property
    def figure(self) -> float:
        return self.mean_score


def score_standings(names: Sequence[str], scores: Floats) -> Standings[MeanScore]:
    """From `scores`, (players, rounds), with NaN for a game that is yet to be played."""
    played = ~np.isnan(scores)
    records = np.zeros((len(names), 3), int)
    for column, present in zip(scores.T, played.T, strict=True):
        own = column[present]
        lower, not_higher = (np.sort(own).searchsorted(own, side) for side in ("left", "right"))
        records[present] += np.column_stack([lower, not_higher - lower - 1, len(own) - not_higher])
    players = [
        MeanScore(name, *interval(row[present]), int(present.sum()), *record)
        for name, row, present, record in zip(names, scores, played, records.tolist(), strict=True)
        if present.any()
    ]
    players.sort(key=lambda player: (-player.mean_score, player.name))
    few = any(player.games == 1 for player in players)
    notes = ["One game gives no interval: play more."] if few else []
    return Standings(games=int(played.sum()), players=players, notes=notes)


def interval(scores: Floats) -> Strength:
    """The mean, and the ends of its 95% interval."""
    mean, count = float(scores.mean()), len(scores)
    margin = stdtrit(count - 1, 0.975) * scores.std(ddof=1) / count**0.5 if count > 1 else 0.0
    return Strength(mean, mean - float(margin), mean + float(margin))


def mean_facts(game: Game, facts: Sequence[Mapping[str, int]]) -> dict[str, float]:
    """Such as `mean_lines`, from the facts of each game."""
    names = [name for name in facts[0] if name not in game.counted_facts]
    return {f"mean_{name}": fmean(one[name] for one in facts) for name in names}


def count_facts(game: Game, facts: Sequence[Mapping[str, int]]) -> dict[str, dict[int, int]]:
    """Such as `max_tile`: the number of games for each value, from the least up."""
    return {
        name: dict(sorted(Counter(one[name] for one in facts).items()))
        for name in game.counted_facts
    }


def readable_score(score: float) -> str:
    """To a whole number, unless it is small."""
    return f"{score:,.0f}" if abs(score) >= 100 else f"{score + 0.0:.3g}"
