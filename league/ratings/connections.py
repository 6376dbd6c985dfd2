"""Connected components of the graph of results, which show whose ratings are comparable."""

import numpy as np
import scipy

from sparring.core.arrays import Ints
from sparring.league.ratings.tally import Tally


def graph(players: int, sources: Ints, targets: Ints) -> "scipy.sparse.coo_array":
    """Return the adjacency matrix of a directed graph, (players, players)."""
    return scipy.sparse.coo_array(
        (np.ones(len(sources)), (sources, targets)), shape=(players, players)
    )


def components(players: int, sources: Ints, targets: Ints) -> Ints:
    """Return the label of each player's strongly connected component."""
    labels: Ints = scipy.sparse.csgraph.connected_components(
        graph(players, sources, targets), connection="strong"
    )[1]
    return labels


def groups(tally: Tally, players: int, anchored: Ints) -> Ints:
    """Label the sets of players that never met each other. The anchors count as having met."""
    return _components_with_anchors(
        players, np.append(tally.a, tally.b), np.append(tally.b, tally.a), anchored
    )


def tiers(tally: Tally, players: int, anchored: Ints) -> Ints:
    """Label the sets of players between which only one side ever took a point.

    The likelihood grows for ever with the gap between two such sets: only a prior holds it.
    """
    a_scored, b_scored = tally.points > 0, tally.points < tally.games
    sources = np.append(tally.a[a_scored], tally.b[b_scored])
    targets = np.append(tally.b[a_scored], tally.a[b_scored])
    return _components_with_anchors(players, sources, targets, anchored)


def _components_with_anchors(players: int, sources: Ints, targets: Ints, anchored: Ints) -> Ints:
    return components(
        players, np.append(sources, anchored), np.append(targets, np.roll(anchored, 1))
    )
