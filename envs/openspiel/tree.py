"""A small game of turns, tabulated once, so that a batch steps it in compiled code.

It plays the very same games from the same seeds as a `SpielBatch` does.
"""

import functools
from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Array, Floats, Ints
from sparring.core.jit import compiled
from sparring.core.seeds import mix, random_float
from sparring.envs.openspiel.batch import DRAWS, SpielBatch
from sparring.envs.openspiel.game import SpielGame
from sparring.envs.openspiel.rules import CHANCE, SpielRules, State
from sparring.envs.state import MOVERS, RNG_STATE, STEPS

NODE = DRAWS + 1


class Tree(NamedTuple):
    """A game's histories in breadth-first order, so that each one's children are contiguous."""

    players: Ints  # (n,): as `current_player` gives them
    first_children: Ints  # (n + 1,)
    actions: Ints  # (n,): the move that leads here
    probabilities: Floats  # (n,): of that move, if it is chance's
    returns: Floats  # (n, seats)


def new_batch(game: SpielGame, size: int) -> SpielBatch:
    """Return the quickest kind of batch for the game, with no game started."""
    return (TreeBatch if game.is_tabulated else SpielBatch)(game, size)


class TreeBatch(SpielBatch):
    """Games that are each at a node of the tabulated tree."""

    def __init__(self, game: SpielGame, size: int) -> None:
        super().__init__(game, size, NODE + 1)
        self._tree, self._histories, self._observations = _tabulate(game)

    def spiel_states(self, rows: Ints) -> list[State]:
        return [self._histories[node] for node in self.states[rows, NODE].tolist()]

    def _start(self, rows: Ints) -> None:
        _enter_all(self._tree, rows, self.states, self.legal, self.legal_counts, self._returns)

    def _step_rows(self, rows: Ints, actions: Ints, rewards: Floats) -> None:
        rewards -= self._returns
        _descend_all(self._tree, rows, actions, self.states)
        self._start(rows)
        rewards += self._returns

    def _write_observations(self, rows: Ints, seats: Ints, observations: Array) -> None:
        nodes = self.states[rows, NODE]
        if (self._tree.players[nodes] == seats).all():
            self._observations.take(nodes, axis=0, out=observations)
        else:
            super()._write_observations(rows, seats, observations)


@functools.lru_cache(maxsize=4)
def _tabulate(game: SpielGame) -> tuple[Tree, list[State], Array]:
    """Return the tree, its `pyspiel` states, and the observation of the seat to move in each."""
    rules = SpielRules(game)
    states, moves, first_children = [rules.spiel.new_initial_state()], [(0, 1.0)], []
    for state in states:  # which grows on the way
        first_children.append(len(states))
        is_chance = state.is_chance_node()
        options = state.chance_outcomes() if is_chance else [(a, 1) for a in state.legal_actions()]
        states += [state.child(action) for action, _ in options]
        moves += options
    players = np.array([state.current_player() for state in states])
    actions, probabilities = np.array(moves).T.copy()
    returns = np.zeros((len(states), game.seats))
    settled = np.flatnonzero(players != CHANCE)
    returns[settled] = rules.describe([states[node] for node in settled]).returns
    observations = np.zeros((len(states), *game.observation_space.shape), np.float32)
    turns = np.flatnonzero(players >= 0)
    observations[turns] = rules.observe([states[node] for node in turns], players[turns])
    ends = np.array([*first_children, len(states)])
    return (
        Tree(players, ends, actions.astype(np.int64), probabilities, returns),
        states,
        observations,
    )


@compiled
def _descend_all(tree: Tree, rows: Ints, actions: Ints, states: Ints) -> None:
    """Move each of these games to the child that its legal action leads to."""
    for row in rows:
        node = states[row, NODE]
        child = tree.first_children[node]
        while tree.actions[child] != actions[row, tree.players[node]]:
            child += 1
        states[row, NODE] = child
        states[row, STEPS] += 1


@compiled
def _enter_all(
    tree: Tree, rows: Ints, states: Ints, legal: Ints, counts: Ints, returns: Floats
) -> None:
    """Play chance's moves as `resolve_chance` does, and write down what holds in the nodes."""
    for row in rows:
        state = states[row]
        node = state[NODE]
        while tree.players[node] == CHANCE:
            remainder = random_float(mix(state[RNG_STATE], state[DRAWS]))
            state[DRAWS] += 1
            node, last = tree.first_children[node], tree.first_children[node + 1] - 1
            while node < last and (remainder := remainder - tree.probabilities[node]) >= 0:
                node += 1
        player, first = tree.players[node], tree.first_children[node]
        state[NODE], state[MOVERS] = node, 1 << player if player >= 0 else 0
        for seat in range(counts.shape[1]):
            returns[row, seat] = tree.returns[node, seat]
            counts[row, seat] = tree.first_children[node + 1] - first if seat == player else 0
            for slot in range(counts[row, seat]):
                legal[row, seat, slot] = tree.actions[first + slot]
