"""How often searchers lose to perfect play, by the number of their simulations."""

import re
from typing import NamedTuple

from sparring.envs.options import split_commas
from sparring.league.findings import Findings
from sparring.league.ratings.scale import Z95
from sparring.league.store import Store

PLAIN = "plain MCTS"


class Point(NamedTuple):
    simulations: int
    """0 for a network alone."""
    lost: int
    games: int

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%, which still has a width when no game was lost."""
        middle = self.lost + Z95**2 / 2
        reach = Z95 * (self.lost * (self.games - self.lost) / self.games + Z95**2 / 4) ** 0.5
        whole = self.games + Z95**2
        return max(middle - reach, 0) / whole, (middle + reach) / whole


def losses_to_table(store: Store, findings: Findings) -> dict[str, list[Point]]:
    """For each kind of searcher that met `table` with several numbers of simulations."""
    entrants = findings.entrants.values()
    table = next((entrant.id for entrant in entrants if entrant.spec == "table"), None)
    if table is None:
        return {}
    kinds: dict[str, dict[int, int]] = {}
    for entrant in entrants:
        kind, simulations = _searcher(entrant.spec)
        kinds.setdefault(kind, {})[simulations] = entrant.id
    curves = {
        kind: [Point(count, *store.losses(own[count], table)) for count in sorted(own)]
        for kind, own in kinds.items()
        if len(own) > 1
    }
    return {kind: own for kind, own in curves.items() if all(point.games for point in own)}


def _searcher(spec: str) -> tuple[str, int]:
    if plain := re.fullmatch(r"mcts:(\d+)", spec):
        return PLAIN, int(plain[1])
    parts = split_commas(spec)
    counts = [int(part[5:]) for part in parts if re.fullmatch(r"sims=\d+", part)]
    return ",".join(part for part in parts if not part.startswith("sims=")), sum(counts)
