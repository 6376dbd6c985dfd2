"""Tree search guided by a network, for many games at once.

A simulation walks down its game's tree, adds a node, and backs the network's value of it up. Every
game runs until it needs the network, and then all their leaves are judged in one pass.

Between two seats and without chance, each new node's moves are tried for one that ends the game.
Certain values then climb the tree, as in MCTS-Solver (Winands et al., 2008), at no cost in passes.
Where there is chance, every simulation has a random stream of its own, so the search never sees the
real game's draws, and an edge has a child for each outcome that came up.
"""

import math
from typing import NamedTuple

import numpy as np

from sparring.envs.arrays import Array, Bytes, Floats, in_parts
from sparring.envs.compiled import compiled, merged
from sparring.envs.compiled_game import CompiledGame
from sparring.envs.rules import Rules
from sparring.envs.seeds import fraction, mix
from sparring.envs.state import CHANCE, MOVERS, NOBODY, copy_state, fingerprint, sole_mover
from sparring.players.player import Turns
from sparring.players.sampling import softmax
from sparring.players.search.nodes import EDGES, NODES, NONE, Trees, edges_of, is_lost, proof
from sparring.players.search.selection import by_halving, by_puct, conclude
from sparring.players.search.terms import Effort, Judge, Verdict, look_past

MOST_EDGES, MOST_TREES = 2**25, 4_096  # at a time
DELAY = 0.999  # at most, for each step to a certain end: a win is hastened, and a loss put off
NOISE_SALT = -1


class Leaves(NamedTuple):
    """What the network is to judge, in the order of the games that wait."""

    observations: Bytes  # (n, bytes)
    legal: Array  # (n, most legal), padded with -1


def search_trees(turns: Turns, judge: Judge, effort: Effort) -> Verdict:
    game, states = turns.batch.game, turns.states
    assert isinstance(game, CompiledGame)
    rules, sample = game.logic, turns[:0].observations  # quicker than making the game's space
    widths = turns.batch.legal_counts[turns.rows, turns.seats]
    verdict = Verdict.blank(len(turns), widths.max(initial=1))
    room = MOST_EDGES // ((effort.simulations + 1) * game.most_legal)
    for rows in in_parts(len(turns), min(room, MOST_TREES)):
        starts, seeds = states[rows], turns.move_seeds[rows]
        trees = Trees.planted(game, game.chance, starts, seeds, effort.simulations)
        seen = np.empty((len(starts), *sample.shape[1:]), sample.dtype)
        legal = np.full((len(starts), game.most_legal), NONE, np.int32)
        leaves = Leaves(seen.reshape(len(starts), -1).view(np.uint8), legal)
        count, width = _begin(rules, trees, leaves)
        while count:
            logits, values = judge(seen[:count], legal[:count, :width])
            count, width = _advance(rules, trees, effort, logits, values, leaves)
        conclude(trees, effort, verdict.part(rows))
    return verdict


@compiled
def _begin(rules: Rules, trees: Trees, leaves: Leaves) -> tuple[int, int]:
    """Put up the roots. Like `_advance`, it returns the number of leaves and their longest list."""
    width = 0
    for game in range(len(trees.roots)):
        copy_state(trees.starts[game], trees.state)
        trees.state[CHANCE] = trees.seeds[game]
        _expand(rules, trees, game, NONE, NONE)
        width = max(width, _submit(rules, trees, game, game, leaves, game))
    return len(trees.roots), width


@compiled
def _advance(
    rules: Rules, trees: Trees, effort: Effort, logits: Floats, values: Floats, leaves: Leaves
) -> tuple[int, int]:
    """Take in the network's answers, and run each game on to its next leaf."""
    answered = count = width = 0
    for game in range(len(trees.roots)):
        root = trees.roots[game]
        if root.leaf == NONE:
            continue
        _learn(trees, effort, game, logits[answered], values[answered])
        answered += 1
        root.leaf = NONE
        while root.left and root.leaf == NONE:
            leaf = _simulate(rules, trees, effort, game)
            if leaf != NONE:
                width = max(width, _submit(rules, trees, game, leaf, leaves, count))
                count += 1
    return count, width


@merged
def _simulate(rules: Rules, trees: Trees, effort: Effort, game: int) -> int:
    """Walk down to a new node and return it, or to a certain value and back that up."""
    root, state, node = trees.roots[game], trees.state, game
    copy_state(trees.starts[game], state)
    state[CHANCE] = mix(trees.seeds[game], root.made) if trees.has_chance else trees.seeds[game]
    entry = by_halving(trees, game, effort) if effort.candidates else by_puct(trees, game, game)
    root.left, root.made = root.left - 1, root.made + 1
    while True:
        edge = trees.edges[entry]
        if edge.is_proven:
            _back_up(trees, effort, game, node, entry, edge.value * trees.nodes[node].sign)
            return NONE
        trees.actions[sole_mover(state)] = edge.action
        reward = look_past(rules, state, trees.actions, trees.rewards)
        if state[MOVERS] == NOBODY:
            _back_up(trees, effort, game, node, entry, reward)
            return NONE

        child = edge.child
        outcome = fingerprint(state, int(reward * 2**16)) if trees.has_chance else 0
        while child != NONE and trees.nodes[child].outcome != outcome:
            child = trees.nodes[child].sibling
        if child == NONE:
            break
        node, entry = child, by_puct(trees, game, child)

    child = trees.used[NODES]
    trees.used[NODES] += 1
    _expand(rules, trees, child, node, entry)
    leaf = trees.nodes[child]
    leaf.outcome, leaf.reward, leaf.sibling, edge.child = outcome, reward, edge.child, child
    if not _prove(trees, effort, game, child):
        return int(child)
    _back_up(trees, effort, game, node, entry, edge.value * trees.nodes[node].sign)
    return NONE


@merged
def _expand(rules: Rules, trees: Trees, index: int, parent: int, entry: int) -> None:
    """Make the node for `trees.state`, with an edge for each legal move."""
    node, seat = trees.nodes[index], sole_mover(trees.state)
    node.parent, node.entry, node.sign = parent, entry, 1 - 2 * seat
    node.first, node.count = trees.used[EDGES], rules.legal(trees.state, seat, trees.legal)
    trees.used[EDGES] += node.count
    for place in range(node.count):
        edge = trees.edges[node.first + place]
        edge.action, edge.child, edge.visits = trees.legal[place], NONE, 0
        edge.is_proven, edge.value = False, 0.0
        if len(trees.actions) == 2 and not trees.has_chance:
            copy_state(trees.state, trees.spare)
            trees.actions[seat] = edge.action
            edge.value = node.sign * look_past(rules, trees.spare, trees.actions, trees.rewards)
            edge.is_proven = trees.spare[MOVERS] == NOBODY


@merged
def _prove(trees: Trees, effort: Effort, game: int, leaf: int) -> bool:
    """Whether the new node's value is certain. If so, pass that on as far up as it holds."""
    index = leaf
    while True:
        node, (is_certain, value) = trees.nodes[index], proof(trees, index)
        if not is_certain:
            return index != leaf
        if index == game:
            trees.roots[game].left = 0
            return True
        edge, same_seat = trees.edges[node.entry], node.sign * trees.nodes[node.parent].sign
        edge.is_proven, edge.value = True, value * same_seat * min(effort.discount, DELAY)
        index = node.parent


@merged
def _submit(rules: Rules, trees: Trees, game: int, leaf: int, leaves: Leaves, row: int) -> int:
    """Write the node that was just expanded into that row. Returns the length of its list."""
    seen, legal, count = leaves.observations[row], leaves.legal[row], trees.nodes[leaf].count
    for byte in range(len(seen)):
        seen[byte] = 0
    rules.observe(trees.state, sole_mover(trees.state), seen)
    for place in range(len(legal)):
        if place >= count and legal[place] == NONE:
            break  # the rest is padding already
        legal[place] = trees.legal[place] if place < count else NONE
    trees.roots[game].leaf = leaf
    return int(count)


@merged
def _learn(trees: Trees, effort: Effort, game: int, logits: Floats, value: float) -> None:
    """Give the game's waiting leaf its priors and its value."""
    index = trees.roots[game].leaf
    node = trees.nodes[index]
    if len(trees.actions) == 2:
        value = min(max(value, -DELAY), DELAY)
    node.estimate, node.total, node.visits = value, value, 1
    if index == game:
        _line_up(trees, effort, game, logits)
    softmax(logits[: node.count], logits)
    for place in range(node.count):
        trees.edges[node.first + place].prior = logits[place]
    if index != game:
        worth = node.reward + effort.discount * node.sign * value
        _back_up(trees, effort, game, node.parent, node.entry, worth)


@merged
def _line_up(trees: Trees, effort: Effort, game: int, logits: Floats) -> None:
    """Get a root ready for its first simulation."""
    root, noise = trees.roots[game], mix(trees.seeds[game], NOISE_SALT)
    for place, edge in enumerate(edges_of(trees, game)):
        gumbel = -math.log(-math.log(fraction(mix(noise, place)) + 1e-300)) if effort.noisy else 0
        trees.leads[game, place] = logits[place] + gumbel
        root.candidates += not is_lost(trees.edges[edge])
    root.candidates = min(root.candidates, effort.candidates, effort.simulations)
    root.low = min(root.low, trees.nodes[game].estimate)
    root.high = max(root.high, trees.nodes[game].estimate)
    if proof(trees, game)[0]:
        root.left = 0


@merged
def _back_up(trees: Trees, effort: Effort, game: int, index: int, entry: int, worth: float) -> None:
    """Credit the node's edge with its `worth` to seat 0, and likewise the edges that led to it."""
    root = trees.roots[game]
    while True:
        node, edge = trees.nodes[index], trees.edges[entry]
        node.visits, node.total = node.visits + 1, node.total + node.sign * worth
        edge.visits += 1
        if not edge.is_proven:
            edge.value += (node.sign * worth - edge.value) / edge.visits
        root.low, root.high = min(root.low, edge.value), max(root.high, edge.value)
        if index == game:
            return
        index, entry, worth = node.parent, node.entry, node.reward + effort.discount * worth
