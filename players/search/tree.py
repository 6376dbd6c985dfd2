"""The arrays that hold a batch of MCTS trees, and queries on their nodes.

Each game has its own tree, whose root is the node with that game's index. Later nodes and edges are
allocated in order from shared arrays. An edge's value is for the seat whose action it is.
"""

from typing import NamedTuple, Self

import numpy as np

from sparring.core.arrays import Array, Floats, Ints
from sparring.core.bits import highest_bit
from sparring.core.jit import inline
from sparring.envs.game import Game
from sparring.envs.utility import Utility

NONE = -1
MAX_EDGES = 2**25  # in one batch of trees
NODES_PER_SEAT = 4  # that a simulation may add while it waits for each seat's value

NODE = np.dtype(
    [
        ("outcome", np.int64),  # a hash that tells apart the children of one edge
        ("sibling", np.int32),  # the next child of the same edge, or NONE
        ("parent", np.int32),
        ("first_edge", np.int32),  # a node's edges are contiguous, and in order of seat
        ("num_edges", np.int32),
        ("movers", np.int32),  # a bit for each seat that must act
        ("visits", np.int32),  # counting the one that added it
        ("raw_value", np.float32),  # the network's estimate, for the seat to move
        ("value_sum", np.float32),  # over all visits
    ]
)
EDGE = np.dtype(
    [
        ("action", np.int32),
        ("child", np.int32),
        ("visits", np.int32),
        ("seat", np.int16),
        ("is_proven", np.int16),  # then `value` is exact, and otherwise the mean of the visits
        ("value", np.float32),
        ("prior", np.float32),
        ("value_sum", np.float64),
    ]
)
ROOT = np.dtype(
    [
        ("min_value", np.float64),  # with `max_value`, the range of the values in this tree
        ("max_value", np.float64),
        ("simulations_left", np.int32),
        ("simulations_done", np.int32),
        ("num_considered", np.int32),  # actions that Sequential Halving starts with
        ("node", np.int32),  # the node that the simulation has reached, or NONE between two
        ("depth", np.int32),  # the moves that it has played on clones
        ("new_nodes", np.int32),  # that the simulation has added
        ("waiting", np.int32),  # a bit for each seat on its path that has no value yet
    ]
)
NODES, EDGES = 0, 1  # the fields of `Trees.used`


class Trees(NamedTuple):
    """The search trees of `n` games, each with at most one simulation under way."""

    seeds: Ints  # (n,)
    roots: Array  # (n,) of ROOT
    nodes: Array  # of NODE
    edges: Array  # of EDGE
    rewards: Floats  # (nodes, seats): of the step that led to each node
    chosen: Array  # (nodes, seats): the edges by which a simulation last left each node
    used: Ints  # (2,): the numbers of NODES and EDGES allocated
    gumbel_logits: Floats  # (n, most legal): each root's prior logits plus any Gumbel noise
    returns: Floats  # (seats,): what is being backed up
    others_sign: int  # the other seats' value, as a multiple of the mover's. 0 if it is unknown
    is_win_loss: bool
    proves: bool  # whether the end of a game proves the value of the move that led to it

    @classmethod
    def allocate(cls, game: Game, seeds: Ints, nodes: int, edges: int, proves: bool) -> Self:
        """Allocate room for trees. Most of it is never touched, and takes no memory."""
        return cls(
            seeds,
            roots=np.zeros(len(seeds), ROOT),
            nodes=np.empty(nodes, NODE),
            edges=np.empty(edges, EDGE),
            rewards=np.empty((nodes, game.seats)),
            chosen=np.empty((nodes, game.seats), np.int32),
            used=np.array([len(seeds), 0]),
            gumbel_logits=np.zeros((len(seeds), game.most_legal), np.float32),
            returns=np.zeros(game.seats),
            others_sign=others_sign(game),
            is_win_loss=game.is_win_loss,
            proves=proves and game.is_win_loss,
        )


def others_sign(game: Game) -> int:
    """Return the other seats' value as a multiple of the mover's, or 0 if it does not follow."""
    if not game.has_opponents:
        return 1
    return -1 if game.seats == 2 and game.utility != Utility.GENERAL_SUM else 0


def guided_nodes(game: Game, simulations: int) -> int:
    """Return the most nodes that one tree can get in a search that a network guides."""
    return 1 + simulations * (1 if others_sign(game) else NODES_PER_SEAT * game.seats)


@inline
def edges_of(trees: Trees, node: int) -> range:
    """Return the indices of the node's edges."""
    return range(
        trees.nodes[node].first_edge, trees.nodes[node].first_edge + trees.nodes[node].num_edges
    )


@inline
def mover_of(trees: Trees, node: int) -> int:
    """Return the seat to move in the node, or the last of several."""
    return highest_bit(trees.nodes[node].movers & 0xFF)


@inline
def is_proven_loss(edge: Array) -> bool:
    return bool(edge["is_proven"] and edge["value"] < 0)


@inline
def proven_value(trees: Trees, node: int) -> tuple[bool, float]:
    """Return whether the node is solved, by a proven win or all edges proven, and its value."""
    best, all_proven = -np.inf, True
    for edge in edges_of(trees, node):
        if trees.edges[edge].is_proven:
            best = max(best, trees.edges[edge].value)
        else:
            all_proven = False
    return all_proven or best > 0, best


@inline
def value_range(root: Array) -> float:
    """Return the width of the range of the tree's values, or 0 while they are all alike."""
    return float(max(root["max_value"] - root["min_value"], 0.0))


@inline
def q_scale(root: Array) -> float:
    """Return the factor that scales the range of the tree's Q-values to a width of 1."""
    return 1 / value_range(root) if value_range(root) else 0.0
