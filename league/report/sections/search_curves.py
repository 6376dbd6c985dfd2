"""The report's curves of losses to perfect play, by a searcher's number of simulations."""

from typing import NamedTuple

import scipy

from sparring.core.options import split_commas
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.store.database import Store
from sparring.players.registry import simulations_in

PLAIN = "plain MCTS"


class LossRate(NamedTuple):
    """A searcher's losses at one number of simulations."""

    simulations: int
    """Number of simulations a move; 0 for a network without search."""
    lost: int
    games: int

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the loss rate, which has a width even with no losses."""
        low, high = scipy.stats.binomtest(self.lost, self.games).proportion_ci(method="wilson")
        return float(low), float(high)


def losses_to_table(store: Store, summary: LeagueSummary) -> dict[str, list[LossRate]]:
    """Return a curve for each searcher that met `table` with several numbers of simulations."""
    entrants = summary.entrants.values()
    table = next((entrant.id for entrant in entrants if entrant.spec == "table"), None)
    if table is None or not store.game.is_win_loss:
        return {}
    kinds: dict[str, dict[int, int]] = {}
    for entrant in entrants:
        kind, simulations = _searcher(entrant.spec)
        kinds.setdefault(kind, {})[simulations] = entrant.id
    curves = {}
    for kind, ids in kinds.items():
        losses = (LossRate(count, *store.losses(ids[count], table)) for count in sorted(ids))
        if len(ids) > 1 and len(points := [point for point in losses if point.games]) > 1:
            curves[kind] = points
    return curves


def _searcher(spec: str) -> tuple[str, int]:
    """Split a player's spec into the kind of searcher and its number of simulations."""
    rest = (part for part in split_commas(spec) if not part.startswith("sims="))
    return PLAIN if spec.startswith("mcts:") else ",".join(rest), simulations_in(spec)
