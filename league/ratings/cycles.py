"""Non-transitive cycles, which no rating can show: A beats B, B beats C, and C beats A."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from scipy.special import ndtri

from sparring.core.arrays import Ints
from sparring.league.ratings.connections import components, graph
from sparring.league.ratings.tally import Tally

MAX_CYCLES = 3


@dataclass(frozen=True)
class Cycle:
    """A ring of players who each beat the next."""

    players: list[str]
    """The players' names. Each beats the next, and the last beats the first."""
    scores: list[float]
    """Each player's score against the one that it beats."""

    def __str__(self) -> str:
        beaten = zip([*self.players[1:], self.players[0]], self.scores, strict=True)
        steps = ", which ".join(f"beats {name} ({score:.0%})" for name, score in beaten)
        return f"{self.players[0]} {steps}"


def strongest_cycles(names: Sequence[str], tally: Tally) -> list[Cycle]:
    """Return the cycles whose narrowest win is widest, among wins that luck does not explain.

    Equal players make a random graph, which has cycles once each player has about one edge. So a
    win counts only if luck would give a player less than a quarter of such a win in all. Repeated
    games count once in that test.
    """
    count, distinct = len(names), tally.without_repeats()
    margins = tally.points - tally.games / 2
    threshold = -ndtri(min(0.05, 0.25 / count)) * distinct.null_errors()
    significant = np.flatnonzero(
        np.sign(margins) * (distinct.points - distinct.games / 2) > threshold
    )
    significant = significant[
        np.argsort(-np.abs(margins[significant]) / tally.games[significant], kind="stable")
    ]
    winners = np.where(margins > 0, tally.a, tally.b)[significant]
    losers = (tally.a + tally.b)[significant] - winners
    scores = 0.5 + np.abs(margins[significant]) / tally.games[significant]

    cycles: list[Cycle] = []
    while len(cycles) < MAX_CYCLES and (edges := _first_cycle(count, winners, losers)):
        cycles.append(Cycle([names[w] for w in winners[edges]], scores[edges].tolist()))
        winners, losers, scores = (
            np.delete(array, max(edges)) for array in (winners, losers, scores)
        )
    return cycles


def _first_cycle(count: int, winners: Ints, losers: Ints) -> list[int]:
    """Return the edges of the shortest cycle that closes first, as edges are added in order."""

    def closes(edge: int) -> bool:
        return bool(components(count, winners[: edge + 1], losers[: edge + 1]).max() < count - 1)

    if not closes(len(winners)):
        return []
    last = bisect.bisect_left(range(len(winners)), True, key=closes)
    _, predecessors = scipy.sparse.csgraph.breadth_first_order(
        graph(count, winners[:last], losers[:last]), losers[last]
    )
    edges, player = [last], winners[last]
    while player != losers[last]:
        edges.append(int(np.argmax((winners == predecessors[player]) & (losers == player))))
        player = predecessors[player]
    return edges[::-1]
