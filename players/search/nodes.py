"""The memory of a batch of search trees, and what is known of a node from its edges.

Each game has a tree of its own, whose root is the node of its own number. Later nodes and edges are
handed out in order from common arrays. A value is from the side of the seat to move in its node.
"""

from typing import NamedTuple, Self

import numpy as np

from sparring.envs.arrays import Array, Floats, Ints
from sparring.envs.compiled import merged
from sparring.envs.game import Game

NONE = -1

NODE = np.dtype(
    [
        ("outcome", np.int64),  # tells it from its siblings, which chance leads to by one edge
        ("sibling", np.int32),
        ("parent", np.int32),
        ("entry", np.int32),  # the parent's edge that leads here
        ("first", np.int32),  # of its own edges, which lie side by side
        ("count", np.int32),
        ("sign", np.int32),  # +1 if seat 0 is to move, else -1
        ("visits", np.int32),
        ("reward", np.float32),  # for seat 0, on the way here
        ("estimate", np.float32),  # the network's
        ("total", np.float32),  # of the values of all visits
    ]
)
EDGE = np.dtype(
    [
        ("action", np.int32),
        ("child", np.int32),
        ("visits", np.int32),
        ("is_proven", np.int32),  # then `value` is exact, and otherwise the mean of the visits
        ("value", np.float32),
        ("prior", np.float32),
    ]
)
ROOT = np.dtype(
    [
        ("left", np.int32),  # simulations
        ("made", np.int32),
        ("candidates", np.int32),
        ("leaf", np.int32),  # the node that waits for the network, or NONE
        ("low", np.float32),  # with `high`, the range of the values in this tree
        ("high", np.float32),
    ]
)
NODES, EDGES = 0, 1  # the fields of `Trees.used`


class Trees(NamedTuple):
    starts: Ints  # (n, state size)
    seeds: Ints  # (n,)
    roots: Array  # (n,) of ROOT
    nodes: Array  # of NODE
    edges: Array  # of EDGE
    used: Ints
    leads: Floats  # (n, most legal): the logits of each root, with any Gumbel noise
    has_chance: bool
    state: Ints  # the position that a simulation has reached
    spare: Ints  # a position one move on from that
    legal: Ints  # (most legal,)
    actions: Ints  # (seats,)
    rewards: Floats  # (seats,)

    @classmethod
    def planted(
        cls, game: Game, has_chance: bool, starts: Ints, seeds: Ints, simulations: int
    ) -> Self:
        """Most of the room for edges is never touched, and so takes no memory."""
        count, size = starts.shape
        roots, nodes = np.zeros(count, ROOT), count * (simulations + 1)
        roots["left"], roots["leaf"] = simulations, NONE
        # The range of a single player's values is learned on the way.
        roots["low"], roots["high"] = (-1, 1) if game.seats == 2 else (np.inf, -np.inf)
        return cls(
            starts,
            seeds,
            roots,
            nodes=np.empty(nodes, NODE),
            edges=np.empty(nodes * game.most_legal, EDGE),
            used=np.array([count, 0]),
            leads=np.zeros((count, game.most_legal), np.float32),
            has_chance=has_chance,
            state=np.empty(size, np.int64),
            spare=np.empty(size, np.int64),
            legal=np.empty(game.most_legal, np.int64),
            actions=np.zeros(game.seats, np.int64),
            rewards=np.zeros(game.seats),
        )


@merged
def edges_of(trees: Trees, node: int) -> range:
    return range(trees.nodes[node].first, trees.nodes[node].first + trees.nodes[node].count)


@merged
def is_lost(edge: Array) -> bool:
    return bool(edge["is_proven"] and edge["value"] < 0)


@merged
def proof(trees: Trees, node: int) -> tuple[bool, float]:
    """Whether the node's value is certain, by a winning move or by them all, and that value."""
    best, all_proven = -np.inf, True
    for edge in edges_of(trees, node):
        if trees.edges[edge].is_proven:
            best = max(best, trees.edges[edge].value)
        else:
            all_proven = False
    return all_proven or best > 0, best


@merged
def scale_of(root: Array) -> float:
    """What brings the range of the tree's values to a width of 1."""
    return float(1 / (root["high"] - root["low"])) if root["high"] > root["low"] else 0.0
