"""The tree search on a compiled game's states, each simulation on its own copy of the root's.

Guided by a network, every game runs until it needs a value, and then all their leaves are evaluated
in one forward pass. Where values can be proven, each new node's moves are also tried for one that
ends the game, at no cost in forward passes.
"""

from typing import NamedTuple, Self

import numpy as np

from sparring.core.arrays import Array, Bytes, Floats, Ints, chunk_slices
from sparring.core.jit import compiled, inline
from sparring.core.seeds import mix
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.compiled.rules import Rules
from sparring.envs.state import (
    MOVERS,
    NOBODY,
    RNG_STATE,
    copy_state,
    must_act,
    roll,
    sole_mover,
    state_hash,
)
from sparring.players.player import Turns
from sparring.players.search import mcts
from sparring.players.search.action_selection import write_output, write_visits
from sparring.players.search.base import Evaluate, SearchConfig, SearchOutput, search_step
from sparring.players.search.tree import (
    EDGES,
    MAX_EDGES,
    NODES,
    NONE,
    Trees,
    edges_of,
    guided_nodes,
)

MAX_TREES = 4_096  # in one batch


class Workspace(NamedTuple):
    """The states of the games that are searched, and scratch space for a step."""

    root_states: Ints  # (n, state size)
    states: Ints  # where each game's simulation has got to. They share one if none is left waiting
    next_state: Ints
    legal: Ints  # (most legal,)
    actions: Ints  # (seats,)
    rewards: Floats  # (seats,)
    has_chance: bool
    in_score: bool  # whether the outcome is in SCORE, so that shaping does not steer the search

    @classmethod
    def of(cls, game: CompiledGame, root_states: Ints, rows: int, in_score: bool) -> Self:
        states = np.empty((rows + 1, root_states.shape[1]), np.int64)
        legal, actions = np.empty(game.most_legal, np.int64), np.zeros(game.seats, np.int64)
        rewards = np.zeros(game.seats)
        return cls(
            root_states, states[1:], states[0], legal, actions, rewards, game.chance, in_score
        )


class Leaves(NamedTuple):
    """The leaves that wait for the network to evaluate them, in the order of their games."""

    observations: Bytes  # (n, bytes)
    legal: Array  # (n, most legal), padded with -1


def guided_search(turns: Turns, evaluate: Evaluate, config: SearchConfig) -> SearchOutput:
    """Search a tree for each turn, batching the calls to `evaluate` across the trees."""
    game, states = turns.batch.game, turns.states
    assert isinstance(game, CompiledGame)
    rules, example = game.logic, turns[:0].observations  # quicker than making the game's space
    widths = turns.batch.legal_counts[turns.rows, turns.seats]
    output = SearchOutput.zeros(len(turns), widths.max(initial=1))
    nodes, most_legal = guided_nodes(game, config.num_simulations), game.most_legal
    for rows in chunk_slices(len(turns), min(MAX_EDGES // (nodes * most_legal), MAX_TREES)):
        size = len(seeds := turns.move_seeds[rows])
        trees = Trees.allocate(
            game, seeds, size * nodes, size * nodes * most_legal, not game.chance
        )
        work = Workspace.of(game, states[rows], 1 if trees.others_sign else size, game.is_win_loss)
        observations = np.empty((size, *example.shape[1:]), example.dtype)
        legal = np.full((size, most_legal), NONE, np.int32)
        leaves = Leaves(observations.reshape(size, -1).view(np.uint8), legal)
        count, width = _init_roots(rules, trees, config, work, leaves)
        while count:
            logits, values = evaluate(observations[:count], legal[:count, :width])
            count, width = _run_to_next_leaves(rules, trees, config, work, logits, values, leaves)
        write_output(trees, config, output.part(rows))
    return output


def rollout_search(turns: Turns, config: SearchConfig) -> Floats:
    """Return each turn's visits per action. The turns use one tree, one after the other."""
    game, nodes = turns.batch.game, config.num_simulations + 1
    assert isinstance(game, CompiledGame)
    edges = min(nodes * game.seats * game.most_legal, MAX_EDGES)
    trees = Trees.allocate(game, np.zeros(1, np.int64), nodes, edges, proves=False)
    work = Workspace.of(game, turns.states, 1, game.is_win_loss or game.seats == 1)
    visits = np.zeros((len(turns), game.action_count))
    _search_by_rollouts(game.logic, trees, config, work, turns.seats, turns.move_seeds, visits)
    return visits


@compiled
def _search_by_rollouts(
    rules: Rules,
    trees: Trees,
    config: SearchConfig,
    work: Workspace,
    seats: Ints,
    seeds: Ints,
    visits: Floats,
) -> None:
    state = work.states[0]
    for row in range(len(seeds)):
        trees.used[NODES], trees.used[EDGES] = 1, 0
        mcts.init_root(trees, config, 0, work.root_states[row, MOVERS])
        for simulation in range(config.num_simulations):
            mcts.begin_simulation(trees, 0)
            copy_state(work.root_states[row], state)
            state[RNG_STATE] = mix(seeds[row], simulation)
            if _descend(rules, trees, config, work, 0, state):
                _roll_out(rules, work, state, trees.returns)
                mcts.apply_rollout(trees, config, 0)
        write_visits(trees, 0, seats[row], visits[row])


@inline
def _roll_out(rules: Rules, work: Workspace, state: Ints, returns: Floats) -> None:
    """Play uniformly random moves until the game ends, and write what each seat earns."""
    for seat in range(len(returns)):
        returns[seat] = 0.0
    while state[MOVERS] != NOBODY:
        for seat in range(len(returns)):
            if must_act(state, seat):
                work.actions[seat] = work.legal[roll(state, rules.legal(state, seat, work.legal))]
        search_step(rules, state, work.actions, work.rewards, work.in_score, False)
        for seat in range(len(returns) if not work.in_score or not state[MOVERS] else 0):
            returns[seat] += work.rewards[seat]


@compiled
def _init_roots(
    rules: Rules, trees: Trees, config: SearchConfig, work: Workspace, leaves: Leaves
) -> tuple[int, int]:
    """Expand and queue the roots. Return the number of leaves, and their most legal actions."""
    width, state = 0, work.states[0]
    for game in range(len(trees.roots)):
        copy_state(work.root_states[game], state)
        state[RNG_STATE] = trees.seeds[game]
        mcts.init_root(trees, config, game, state[MOVERS])
        _expand(rules, trees, config, work, game, state)
        width = max(width, _queue_leaf(rules, trees, game, state, leaves, game))
    return len(trees.roots), width


@compiled
def _run_to_next_leaves(
    rules: Rules,
    trees: Trees,
    config: SearchConfig,
    work: Workspace,
    logits: Floats,
    values: Floats,
    leaves: Leaves,
) -> tuple[int, int]:
    """Apply the network's outputs, and simulate each game until it has another leaf to evaluate.

    Return the number of queued leaves, and the most legal actions that any of them has.
    """
    evaluated = count = width = 0
    for game in range(len(trees.roots)):
        root, state = trees.roots[game], work.states[min(game, len(work.states) - 1)]
        if root.node == NONE:
            continue
        mcts.apply_evaluation(trees, config, game, logits[evaluated], values[evaluated])
        evaluated += 1
        while root.node != NONE or root.simulations_left:
            if root.node == NONE:
                mcts.begin_simulation(trees, game)
                copy_state(work.root_states[game], state)
                seed = trees.seeds[game]
                state[RNG_STATE] = mix(seed, root.simulations_done) if work.has_chance else seed
            if _descend(rules, trees, config, work, game, state):
                _expand(rules, trees, config, work, game, state)
                if not (trees.proves and mcts.ends_in_proof(trees, config, game)):
                    width = max(width, _queue_leaf(rules, trees, game, state, leaves, count))
                    count += 1
                    break
    return count, width


@inline
def _descend(
    rules: Rules, trees: Trees, config: SearchConfig, work: Workspace, game: int, state: Ints
) -> bool:
    """Follow the tree to a node that needs a value. Return False if the simulation ends first."""
    while True:
        # With rollouts, most nodes are never seen again, so one gets its edges only when it is.
        if config.rollouts and not trees.nodes[trees.roots[game].node].num_edges:
            if trees.used[EDGES] + len(work.actions) * len(work.legal) > len(trees.edges):
                return True
            _expand(rules, trees, config, work, game, state)
        if not mcts.select(trees, config, game, work.actions):
            return False
        search_step(rules, state, work.actions, work.rewards, work.in_score, not config.rollouts)
        outcome = 0
        if work.has_chance:
            for reward in work.rewards:
                outcome = mix(outcome, int(reward * 2**16))
            outcome = state_hash(state, outcome)
        place = mcts.arrive(trees, config, game, state[MOVERS], work.rewards, outcome)
        if place != mcts.KNOWN:
            return place == mcts.NEW


@inline
def _expand(
    rules: Rules, trees: Trees, config: SearchConfig, work: Workspace, game: int, state: Ints
) -> None:
    """Give the simulation's node an edge for each legal action in `state`."""
    node = trees.roots[game].node
    for seat in range(len(work.actions)):
        if must_act(state, seat):
            legal = work.legal[: rules.legal(state, seat, work.legal)]
            if config.rollouts:
                mcts.shuffle(legal, state[RNG_STATE])
                state[RNG_STATE] += len(legal)
            mcts.add_edges(trees, node, seat, legal)
    for index in edges_of(trees, node) if trees.proves else range(np.int32(0)):
        edge = trees.edges[index]
        copy_state(state, work.next_state)
        work.actions[edge.seat] = edge.action
        search_step(rules, work.next_state, work.actions, work.rewards, True, True)
        edge.is_proven, edge.value = work.next_state[MOVERS] == NOBODY, work.rewards[edge.seat]


@inline
def _queue_leaf(
    rules: Rules, trees: Trees, game: int, state: Ints, leaves: Leaves, row: int
) -> int:
    """Write the node just expanded into that row of `leaves`, and return its number of actions."""
    observations, legal = leaves.observations[row], leaves.legal[row]
    node = trees.nodes[trees.roots[game].node]
    for byte in range(len(observations)):
        observations[byte] = 0
    rules.observe(state, sole_mover(state), observations)
    for slot in range(len(legal)):
        if slot >= node.num_edges and legal[slot] == NONE:
            break  # the rest is padding already
        legal[slot] = trees.edges[node.first_edge + slot].action if slot < node.num_edges else NONE
    return int(node.num_edges)
