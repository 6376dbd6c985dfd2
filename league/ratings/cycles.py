"""Cycles, which no rating can show: A beats B, B beats C, and C beats A."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from scipy.special import ndtri

from sparring.envs.arrays import Ints
from sparring.league.ratings.connections import components, graph
from sparring.league.ratings.tally import Tally

MOST_CYCLES = 3


@dataclass(frozen=True)
class Cycle:
    players: list[str]
    """Each beats the next, and the last beats the first."""
    scores: list[float]
    """Each one's score against the one that it beats."""

    def __str__(self) -> str:
        beaten = zip([*self.players[1:], self.players[0]], self.scores, strict=True)
        steps = ", which ".join(f"beats {name} ({score:.0%})" for name, score in beaten)
        return f"{self.players[0]} {steps}"


def strongest_cycles(names: Sequence[str], tally: Tally) -> list[Cycle]:
    """Those whose narrowest win is widest, among wins that luck does not explain.

    Equal players make a random graph, which has cycles once each player has about one arrow. So a
    win counts only if luck would give a player less than a quarter of such a win in all.
    """
    count = len(names)
    first, second, product = tally.surprises(np.full((len(tally.a), 2), 0.5))
    leads = tally.points - tally.games / 2
    bar = -ndtri(min(0.05, 0.25 / count)) * np.sqrt(first + second + 2 * product)
    clear = np.flatnonzero(np.abs(leads) > bar)
    clear = clear[np.argsort(-np.abs(leads[clear]) / tally.games[clear], kind="stable")]
    winners = np.where(leads > 0, tally.a, tally.b)[clear]
    losers = (tally.a + tally.b)[clear] - winners
    scores = 0.5 + np.abs(leads[clear]) / tally.games[clear]

    cycles: list[Cycle] = []
    while len(cycles) < MOST_CYCLES and (arrows := _first_cycle(count, winners, losers)):
        cycles.append(Cycle([names[w] for w in winners[arrows]], scores[arrows].tolist()))
        winners, losers, scores = (np.delete(own, max(arrows)) for own in (winners, losers, scores))
    return cycles


def _first_cycle(count: int, winners: Ints, losers: Ints) -> list[int]:
    """The arrows of the shortest cycle that closes first, as they are added in order."""

    def closes(arrow: int) -> bool:
        return bool(components(count, winners[: arrow + 1], losers[: arrow + 1]).max() < count - 1)

    if not closes(len(winners)):
        return []
    last = bisect.bisect_left(range(len(winners)), True, key=closes)
    _, before = scipy.sparse.csgraph.breadth_first_order(
        graph(count, winners[:last], losers[:last]), losers[last]
    )
    arrows, player = [last], winners[last]
    while player != losers[last]:
        arrows.append(int(np.argmax((winners == before[player]) & (losers == player))))
        player = before[player]
    return arrows[::-1]
