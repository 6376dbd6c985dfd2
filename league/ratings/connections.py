"""Which players the results tie to each other."""

import numpy as np
import scipy

from sparring.envs.arrays import Ints
from sparring.league.ratings.tally import Tally


def graph(players: int, sources: Ints, targets: Ints) -> "scipy.sparse.coo_array":
    return scipy.sparse.coo_array(
        (np.ones(len(sources)), (sources, targets)), shape=(players, players)
    )


def components(players: int, sources: Ints, targets: Ints) -> Ints:
    """A label for each player, the same where arrows lead from either to the other."""
    labels: Ints = scipy.sparse.csgraph.connected_components(
        graph(players, sources, targets), connection="strong"
    )[1]
    return labels


def groups(tally: Tally, players: int, anchored: Ints) -> Ints:
    """Labels of the sets of players that never met each other. The anchors count as having met."""
    return _tied(players, np.append(tally.a, tally.b), np.append(tally.b, tally.a), anchored)


def tiers(tally: Tally, players: int, anchored: Ints) -> Ints:
    """Labels of the sets between which only one side ever took a point.

    The likelihood grows for ever with the gap between two such sets: only a prior holds it.
    """
    a_scored, b_scored = tally.points > 0, tally.points < tally.games
    sources = np.append(tally.a[a_scored], tally.b[b_scored])
    targets = np.append(tally.b[a_scored], tally.a[b_scored])
    return _tied(players, sources, targets, anchored)


def _tied(players: int, sources: Ints, targets: Ints, ring: Ints) -> Ints:
    return components(players, np.append(sources, ring), np.append(targets, np.roll(ring, 1)))
