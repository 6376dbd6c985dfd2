"""The tree search on a game that can be cloned, whose moves a `Simulator` plays in Python.

The games of a batch simulate in step, so that each call of a kernel, of the simulator or of the
network serves them all. In a deterministic game every node keeps its position, and a simulation
costs one move. In any other, each starts from a new copy of the root.
"""

import zlib

import numpy as np

from sparring.core.arrays import Array, Floats, Ints, chunk_slices
from sparring.core.errors import InputError
from sparring.core.jit import allocating, compiled
from sparring.core.seeds import derive, mix
from sparring.core.user_code.failures import FailureLog
from sparring.envs.cloneable import FAILED, CloneableBatch, Positions
from sparring.envs.utility import results_of
from sparring.players.player import Turns
from sparring.players.search import mcts
from sparring.players.search.action_selection import write_output, write_visits
from sparring.players.search.base import Evaluate, SearchConfig, SearchOutput
from sparring.players.search.tree import EDGES, NONE, Trees, guided_nodes, mover_of

DROPPED = "The search drops such simulations."
MAX_NODES = 2**17  # in one batch of trees, each of which may keep a position
FIRST_EDGES = 2**16


def guided_search(
    turns: Turns, evaluate: Evaluate, config: SearchConfig, failures: FailureLog
) -> SearchOutput:
    """Search a tree for each turn. A simulation in which the game fails is dropped, and logged."""
    widths = turns.batch.legal_counts[turns.rows, turns.seats]
    output = SearchOutput.zeros(len(turns), widths.max(initial=1))
    nodes = guided_nodes(turns.batch.game, config.num_simulations)
    for rows in chunk_slices(len(turns), MAX_NODES // nodes):
        trees = _Search(turns[rows], config, nodes, evaluate).run(failures)
        write_output(trees, config, output.part(rows))
    return output


def rollout_search(turns: Turns, config: SearchConfig, failures: FailureLog) -> Floats:
    """Return each turn's visits per action, which are all 0 if every simulation has failed."""
    visits, nodes = (
        np.zeros((len(turns), turns.batch.game.action_count)),
        config.num_simulations + 1,
    )
    for rows in chunk_slices(len(turns), MAX_NODES // nodes):
        trees = _Search(turns[rows], config, nodes, None).run(failures)
        _write_all_visits(trees, turns.seats[rows], visits[rows])
    return visits


class _Search:
    """One batch of trees. `games` are indices of those that take part in a step."""

    def __init__(
        self, turns: Turns, config: SearchConfig, nodes: int, evaluate: Evaluate | None
    ) -> None:
        batch, count = turns.batch, len(turns)
        assert isinstance(batch, CloneableBatch)
        self._turns, self._config, self._evaluate = turns, config, evaluate
        self._simulator = simulator = batch.simulator()
        proves = simulator.deterministic and not config.rollouts
        self._trees = Trees.allocate(batch.game, turns.move_seeds, count * nodes, 0, proves)
        # By node if the game is deterministic, and otherwise by game.
        self._positions = np.empty(count * nodes if simulator.deterministic else count, object)
        self._totals = np.empty((count * nodes, batch.game.seats))  # the returns so far, by node
        self._totals[:count] = batch.returns[turns.rows]

    def run(self, failures: FailureLog) -> Trees:
        turns, simulator, games = self._turns, self._simulator, np.arange(len(self._turns))
        counts = turns.batch.legal_counts[turns.rows]
        lists = turns.batch.legal[turns.rows, :, : counts.max()]
        legal = lists[np.arange(lists.shape[2]) < counts[..., None]]
        self._make_room(len(legal))
        _init_roots(self._trees, self._config, counts, legal)
        if self._evaluate:
            self._apply_network(games, turns.observations)
        if simulator.deterministic:
            self._copy_roots(games)
        while len(games := _begin_all(self._trees)):
            if not simulator.deterministic:
                self._copy_roots(games)
            while len(games) and len(leaves := self._descend(games)):
                games = self._value(leaves)
        failures.add(simulator.failures)
        return self._trees

    def _copy_roots(self, games: Ints) -> None:
        turns = self._turns[games]
        seeds = derive(turns.move_seeds, self._trees.roots["simulations_left"][games])
        roots = self._simulator.roots(turns.rows, turns.seats, seeds)
        self._positions[games] = np.fromiter(roots, object, len(games))
        if self._simulator.failures:
            self._drop(games[[root is None for root in roots]])

    def _descend(self, games: Ints) -> Ints:
        """Simulate until each game has a new node or is done, and return those that have one."""
        simulator, leaves = self._simulator, []
        while len(games):
            games, actions, seeds = _select_all(
                self._trees, self._config, games, simulator.deterministic
            )
            children = simulator.children(self._positions_of(games), actions, seeds)
            positions = simulator.describe(children)
            self._make_room(len(positions.legal))
            outcomes = self._outcomes(children, positions.movers)
            places = _arrive_all(
                self._trees, self._config, games, positions, outcomes, seeds, self._totals
            )
            going_on = places != mcts.OVER
            objects = np.fromiter(children, object, len(games))
            self._positions[self._slots(games[going_on])] = objects[going_on]
            leaves.append(games[places == mcts.NEW])
            games = games[places == mcts.KNOWN]
        return np.concatenate(leaves)

    def _outcomes(self, children: list[object], movers: Ints) -> Ints:
        """Return a hash of what the next seat to move sees, unless nothing is left to chance."""
        outcomes = np.zeros(len(children), np.int64)
        if not self._simulator.deterministic and len(live := np.flatnonzero(movers > 0)):
            seats = np.log2(movers[live]).astype(np.int64)
            observations = self._simulator.observe([children[index] for index in live], seats)
            outcomes[live] = [1 + zlib.crc32(each.tobytes()) for each in observations]
        return outcomes

    def _value(self, games: Ints) -> Ints:
        """Give these games' new nodes their values. Return those whose simulations go on."""
        trees, positions = self._trees, self._positions_of(games)
        if self._evaluate:
            self._apply_network(games, self._simulator.observe(positions, _movers(trees, games)))
            return np.extract(trees.roots["node"][games] != NONE, games)
        nodes = trees.roots["node"][games]
        seeds = derive(trees.seeds[games], trees.roots["simulations_left"][games], NONE).tolist()
        finals = list(map(self._simulator.roll_out, positions, seeds))
        is_sound = np.array([final is not None for final in finals])
        self._drop(games[~is_sound])
        returns = np.array([final for final in finals if final is not None], float)
        returns = returns.reshape(-1, len(trees.returns))
        earned = (
            results_of(returns) if trees.is_win_loss else returns - self._totals[nodes[is_sound]]
        )
        _apply_rollouts(trees, self._config, games[is_sound], earned)
        return games[:0]

    def _apply_network(self, games: Ints, observations: Array) -> None:
        assert self._evaluate
        legal, is_turn = _legal_lists(self._trees, games)
        if not is_turn:
            raise InputError("Seats move at once here, which a search with sims cannot follow.")
        _apply_evaluations(self._trees, self._config, games, *self._evaluate(observations, legal))

    def _positions_of(self, games: Ints) -> list[object]:
        return list(self._positions[self._slots(games)].tolist())

    def _slots(self, games: Ints) -> Array:
        return self._trees.roots["node"][games] if self._simulator.deterministic else games

    def _drop(self, games: Ints) -> None:
        self._trees.roots["node"][games] = NONE

    def _make_room(self, edges: int) -> None:
        if (needed := self._trees.used[EDGES] + edges) > len(old := self._trees.edges):
            self._trees = self._trees._replace(
                edges=np.empty(max(2 * needed, FIRST_EDGES), old.dtype)
            )
            self._trees.edges[: len(old)].view(np.uint8)[:] = old.view(np.uint8)


@compiled
def _init_roots(trees: Trees, config: SearchConfig, counts: Ints, legal: Ints) -> None:
    start = 0
    for game in range(len(counts)):
        movers = 0
        for seat in range(counts.shape[1]):
            movers |= (counts[game, seat] > 0) << seat
        mcts.init_root(trees, config, game, movers)
        start += _expand(trees, config, game, counts[game], legal[start:], trees.seeds[game])


@compiled
def _expand(
    trees: Trees, config: SearchConfig, game: int, counts: Ints, legal: Ints, seed: int
) -> int:
    """Give the simulation's node its edges from the start of `legal`, and return their number."""
    start = 0
    for seat in range(len(counts)):
        actions = legal[start : start + counts[seat]]
        if config.rollouts:
            mcts.shuffle(actions, mix(seed, -2 - seat))
        mcts.add_edges(trees, trees.roots[game].node, seat, actions)
        start += counts[seat]
    return start


@allocating
def _begin_all(trees: Trees) -> Ints:
    """Begin a simulation in each game that has any left, and return those games."""
    games, count = np.empty(len(trees.roots), np.int64), 0
    for game in range(len(trees.roots)):
        if trees.roots[game].simulations_left:
            mcts.begin_simulation(trees, game)
            games[count] = game
            count += 1
    return games[:count]


@allocating
def _select_all(
    trees: Trees, config: SearchConfig, games: Ints, deterministic: bool
) -> tuple[Ints, Ints, Ints]:
    """Return the games that need a move played, its actions by seat, and a seed for its chance."""
    moving, seeds = np.empty_like(games), np.empty_like(games)
    actions = np.zeros((len(games), len(trees.returns)), np.int64)
    count = _select_into(trees, config, games, deterministic, moving, actions, seeds)
    return moving[:count], actions[:count], seeds[:count]


@compiled
def _select_into(
    trees: Trees,
    config: SearchConfig,
    games: Ints,
    deterministic: bool,
    moving: Ints,
    actions: Ints,
    seeds: Ints,
) -> int:
    count = 0
    for game in games:
        root = trees.roots[game]
        while root.node != NONE:
            for seat in range(actions.shape[1]):
                actions[count, seat] = 0
            if not mcts.select(trees, config, game, actions[count]):
                break
            child, _ = mcts.find_child(trees, game, 0)
            if deterministic and child != NONE:
                root.node = child
                continue
            root.depth += 1
            moving[count] = game
            seeds[count] = mix(mix(trees.seeds[game], root.simulations_left + 1), root.depth + 1)
            count += 1
            break
    return count


def _arrive_all(
    trees: Trees,
    config: SearchConfig,
    games: Ints,
    positions: Positions,
    outcomes: Ints,
    seeds: Ints,
    totals: Floats,
) -> Ints:
    """Move each simulation on to its position, and return what `arrive` says of each."""
    places, (movers, returns, _, _) = np.empty_like(games), positions
    if trees.is_win_loss:
        rewards = results_of(returns) * (movers == 0)[:, None]
    else:
        rewards = returns - totals[trees.roots["node"][games]]
    _arrive_into(trees, config, games, positions, rewards, outcomes, seeds, totals, places)
    return places


@compiled
def _arrive_into(
    trees: Trees,
    config: SearchConfig,
    games: Ints,
    positions: Positions,
    rewards: Floats,
    outcomes: Ints,
    seeds: Ints,
    totals: Floats,
    places: Ints,
) -> None:
    start = 0
    for index, game in enumerate(games):
        root, movers, counts = trees.roots[game], positions.movers[index], positions.counts[index]
        legal = positions.legal[start : start + counts.sum()]
        start += len(legal)
        if movers == FAILED:
            root.node, places[index] = NONE, mcts.OVER
            continue
        outcome = outcomes[index]
        if outcome:  # positions that share a node must have the same edges and rewards
            outcome = mix(outcome, movers)
            for action in legal:
                outcome = mix(outcome, action)
            for reward in rewards[index]:
                outcome = mix(outcome, int(reward * 2**16))
        places[index] = mcts.arrive(trees, config, game, movers, rewards[index], outcome)
        if places[index] == mcts.NEW:
            _expand(trees, config, game, counts, legal, seeds[index])
            for seat in range(len(counts)):
                totals[root.node, seat] = positions.returns[index, seat]


@allocating
def _movers(trees: Trees, games: Ints) -> Ints:
    return np.array([mover_of(trees, trees.roots[game].node) for game in games])


@allocating
def _legal_lists(trees: Trees, games: Ints) -> tuple[Array, bool]:
    """Return the padded actions of these games' nodes, and whether each has a single mover."""
    roots, nodes, edges, width, is_turn = trees.roots, trees.nodes, trees.edges, 1, True
    for game in games:
        node = nodes[roots[game].node]
        width, is_turn = max(width, node.num_edges), is_turn and not node.movers & node.movers - 1
    legal = np.full((len(games), width), NONE, np.int32)
    for row, game in enumerate(games):
        node = nodes[roots[game].node]
        for slot in range(node.num_edges):
            legal[row, slot] = edges[node.first_edge + slot].action
    return legal, is_turn


@compiled
def _apply_evaluations(
    trees: Trees, config: SearchConfig, games: Ints, logits: Floats, values: Floats
) -> None:
    for row, game in enumerate(games):
        mcts.apply_evaluation(trees, config, game, logits[row], values[row])


@compiled
def _apply_rollouts(trees: Trees, config: SearchConfig, games: Ints, returns: Floats) -> None:
    for row, game in enumerate(games):
        for seat in range(returns.shape[1]):
            trees.returns[seat] = returns[row, seat]
        mcts.apply_rollout(trees, config, game)


@compiled
def _write_all_visits(trees: Trees, seats: Ints, visits: Floats) -> None:
    for game in range(len(seats)):
        write_visits(trees, game, seats[game], visits[game])
