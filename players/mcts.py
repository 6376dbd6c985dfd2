"""Monte-Carlo tree search with random rollouts (UCT), for any compiled game.

A simulation walks down the tree by the upper confidence bound
`mean + EXPLORATION * sqrt(ln(node visits) / visits)`, adds one node, plays on at random to the end,
and credits the final score to the edges that it took. The move played is the most visited one.

Where both seats move at once, each picks from its own statistics without seeing the other's pick
(decoupled UCT), and the move played is drawn in proportion to the visits, as good play is mixed.
Where there is chance, every simulation gets a random stream of its own, so the search never sees
the real game's draws, and an edge has one child for each outcome that came up.
"""

import math
from typing import NamedTuple

import numpy as np

from sparring.envs.arrays import Floats, Ints
from sparring.envs.compiled import compiled
from sparring.envs.compiled_game import CompiledGame
from sparring.envs.game import Game
from sparring.envs.rules import Rules, play
from sparring.envs.seeds import mix
from sparring.envs.state import (
    CHANCE,
    MOVERS,
    NOBODY,
    SCORE,
    copy_state,
    fingerprint,
    must_act,
    roll,
)
from sparring.players.player import PolicyPlayer, Thought, Turns, normalised, one_hot
from sparring.players.sampling import draw

EXPLORATION = math.sqrt(2)  # for results between -1 and +1
MAX_SIMULATIONS = 1_000_000
BLOCK_SIMULATIONS = 10_000  # for one move in each round of a block, so that workers share a match
MAX_EDGES = 2**25  # past this the tree stops growing, and rollouts start from its leaves
ROOT, NONE = 0, -1

# A node's fields. A seat's edges lie side by side, and are listed at the node's second visit.
VISITS, OUTCOME, SIBLING, FIRST_EDGE, EDGE_COUNT, NODE_SIZE = 0, 1, 2, 3, 5, 7
# An edge's fields. TOTAL is the sum of the final scores, from the side of the edge's seat.
ACTION, TRIES, TOTAL, CHILD, EDGE_SIZE = 0, 1, 2, 3, 4
# The fields of `Tree.tally`.
NODES, EDGES, DEPTH, LOWEST, HIGHEST, TALLY_SIZE = range(6)


class Tree(NamedTuple):
    """The memory of one search. The games of a batch use it one after the other."""

    nodes: Ints  # (simulations + 1, NODE_SIZE)
    edges: Ints  # (capacity, EDGE_SIZE)
    tally: Ints  # what is in use, and the range of scores seen
    path: Ints  # (2 * simulations + 2, 2): the edges that this simulation took, and their seats
    state: Ints  # the position that this simulation has reached
    legal: Ints  # (most legal,)
    actions: Ints  # (seats,)
    rewards: Floats  # (seats,), unread: shaping must not steer the search


class MctsPlayer(PolicyPlayer):
    def __init__(self, game: Game, simulations: int) -> None:
        super().__init__(game)
        self.simulations = simulations
        self.block_games = 2 * min(max(BLOCK_SIMULATIONS // simulations, 1), self.block_games // 2)

    def policy(self, turns: Turns) -> Floats:
        """The result of one search, so itself a sample."""
        return choice_from(self._visits(turns), turns.batch.game)

    def think(self, turn: Turns) -> Thought:
        visits = self._visits(turn)
        (action,) = draw(choice_from(visits, turn.batch.game), turn.move_seeds)
        return Thought(int(action), chances=normalised(np.floor(visits))[0])

    def _visits(self, turns: Turns) -> Floats:
        game, states = turns.batch.game, turns.states
        assert isinstance(game, CompiledGame)
        visits = np.zeros((len(turns), game.action_count))
        tree = self._tree(game, states.shape[1])
        _search_all(game.logic, tree, states, turns.seats, turns.move_seeds, game.chance, visits)
        return visits

    def _tree(self, game: Game, state_size: int) -> Tree:
        nodes = self.simulations + 1
        return Tree(
            nodes=np.empty((nodes, NODE_SIZE), np.int64),
            edges=np.empty(
                (min(nodes * game.seats * game.most_legal, MAX_EDGES), EDGE_SIZE), np.int64
            ),
            tally=np.empty(TALLY_SIZE, np.int64),
            path=np.empty((2 * nodes, 2), np.int64),
            state=np.empty(state_size, np.int64),
            legal=np.empty(game.most_legal, np.int64),
            actions=np.zeros(game.seats, np.int64),
            rewards=np.zeros(game.seats),
        )


def choice_from(visits: Floats, game: Game) -> Floats:
    """The chance of each action, given the root's visits, (n, actions)."""
    if game.simultaneous:
        return normalised(np.floor(visits))
    return one_hot(visits.argmax(axis=1), game.action_count)


@compiled
def _search_all(
    rules: Rules, tree: Tree, states: Ints, seats: Ints, seeds: Ints, chance: bool, visits: Floats
) -> None:
    """Write each root's visits per action. Their fractions rank equals by mean score."""
    tally = tree.tally
    for row in range(len(states)):
        tally[NODES] = tally[EDGES] = 0
        # Two seats score -1 to +1. The range of a single player's scores is learned on the way.
        tally[LOWEST], tally[HIGHEST] = (-1, 1) if len(tree.actions) == 2 else (2**62, -(2**62))
        _add_node(tree, 0, NONE)
        for simulation in range(len(tree.nodes) - 1):
            copy_state(states[row], tree.state)
            tree.state[CHANCE] = mix(seeds[row], simulation)
            _descend(rules, tree, chance)
            _roll_out(rules, tree)
            _back_up(tree)
        first = tree.nodes[ROOT, FIRST_EDGE + seats[row]]
        for edge in tree.edges[first : first + tree.nodes[ROOT, EDGE_COUNT + seats[row]]]:
            if edge[TRIES]:
                merit = (edge[TOTAL] / edge[TRIES] - tally[LOWEST]) / (_spread(tally) + 1)
                visits[row, edge[ACTION]] = edge[TRIES] + merit


@compiled
def _descend(rules: Rules, tree: Tree, chance: bool) -> None:
    """Follow the tree from the root to a new node, or to the end of the game."""
    state, tally = tree.state, tree.tally
    tally[DEPTH] = 0
    node = ROOT
    while state[MOVERS] != NOBODY:
        if tree.nodes[node, VISITS] == 0 and not _expand(rules, tree, node):
            return
        edge, outcome = NONE, 0
        for seat in range(len(tree.actions)):
            if must_act(state, seat):
                # The child hangs under the last seat's edge, and the other's pick is its outcome.
                outcome = edge
                edge = _select(tree, node, seat)
                tree.actions[seat] = tree.edges[edge, ACTION]
                tree.path[tally[DEPTH], 0], tree.path[tally[DEPTH], 1] = edge, seat
                tally[DEPTH] += 1
        tree.nodes[node, VISITS] += 1
        play(rules, state, tree.actions, tree.rewards)
        if chance:
            outcome = fingerprint(state, outcome)

        node = tree.edges[edge, CHILD]
        while node != NONE and tree.nodes[node, OUTCOME] != outcome:
            node = tree.nodes[node, SIBLING]
        if node == NONE:
            tree.edges[edge, CHILD] = _add_node(tree, outcome, tree.edges[edge, CHILD])
            return


@compiled
def _add_node(tree: Tree, outcome: int, sibling: int) -> int:
    node = tree.tally[NODES]
    tree.tally[NODES] += 1
    tree.nodes[node, VISITS] = 0
    tree.nodes[node, OUTCOME] = outcome
    tree.nodes[node, SIBLING] = sibling
    return int(node)


@compiled
def _expand(rules: Rules, tree: Tree, node: int) -> bool:
    """Give the node its edges, if there is room."""
    legal, tally = tree.legal, tree.tally
    if tally[EDGES] + len(tree.actions) * len(legal) > len(tree.edges):
        return False
    for seat in range(len(tree.actions)):
        count = rules.legal(tree.state, seat, legal) if must_act(tree.state, seat) else 0
        tree.nodes[node, FIRST_EDGE + seat] = tally[EDGES]
        tree.nodes[node, EDGE_COUNT + seat] = count
        # Untried edges are taken in order, so the order is shuffled.
        for left in range(count, 0, -1):
            place = roll(tree.state, left)
            edge = tree.edges[tally[EDGES]]
            edge[ACTION], edge[TRIES], edge[TOTAL], edge[CHILD] = legal[place], 0, 0, NONE
            legal[place] = legal[left - 1]
            tally[EDGES] += 1
    return True


@compiled
def _select(tree: Tree, node: int, seat: int) -> int:
    first, count = tree.nodes[node, FIRST_EDGE + seat], tree.nodes[node, EDGE_COUNT + seat]
    visits = tree.nodes[node, VISITS]
    if visits < count:
        return int(first + visits)
    curiosity = EXPLORATION * _spread(tree.tally) / 2 * math.sqrt(math.log(visits))
    best, best_bound = first, -math.inf
    for edge in range(first, first + count):
        tries = tree.edges[edge, TRIES]
        bound = (tree.edges[edge, TOTAL] + curiosity * math.sqrt(tries)) / tries
        if bound > best_bound:
            best, best_bound = edge, bound
    return int(best)


@compiled
def _roll_out(rules: Rules, tree: Tree) -> None:
    state = tree.state
    while state[MOVERS] != NOBODY:
        for seat in range(len(tree.actions)):
            if must_act(state, seat):
                tree.actions[seat] = tree.legal[roll(state, rules.legal(state, seat, tree.legal))]
        play(rules, state, tree.actions, tree.rewards)


@compiled
def _back_up(tree: Tree) -> None:
    score, tally = tree.state[SCORE], tree.tally
    tally[LOWEST], tally[HIGHEST] = min(tally[LOWEST], score), max(tally[HIGHEST], score)
    for depth in range(tally[DEPTH]):
        edge, seat = tree.path[depth, 0], tree.path[depth, 1]
        tree.edges[edge, TRIES] += 1
        tree.edges[edge, TOTAL] += -score if seat else score


@compiled
def _spread(tally: Ints) -> int:
    return max(int(tally[HIGHEST] - tally[LOWEST]), 1)
