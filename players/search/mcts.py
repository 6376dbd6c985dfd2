"""Monte Carlo tree search: the steps of a simulation, for whoever plays its moves.

A simulation `select`s actions, is told where they `arrive`, and goes on until that is a new node.
The node gets a value from a network, as in AlphaZero, or from a random rollout, as in UCT (Kocsis
and Szepesvári, 2006). A return for each seat is then backed up, and each seat picks by its own
(max-n; Luckhardt and Irani, 1986). Seats that move at once each pick from their own edges without
seeing the others' picks (decoupled UCT).

A network values a position only for the seat to move. That gives the others' values in a zero-sum
game for two, and in a team. In any other game, the simulation goes on through new nodes until each
seat on its path has had another turn.

With chance, every simulation has its own random stream, so the search never sees the real game's
draws, and an edge has a child for each outcome that came up. Without, and where only the winner
counts, a guided search propagates proven values, as in MCTS-Solver (Winands et al., 2008).
"""

import math

import numpy as np

from sparring.core.arrays import Floats, Ints
from sparring.core.jit import inline
from sparring.core.seeds import mix, random_float, random_int
from sparring.players.sampling import softmax
from sparring.players.search.action_selection import (
    gumbel_root_action_selection,
    puct_action_selection,
    ucb_action_selection,
)
from sparring.players.search.base import SearchConfig
from sparring.players.search.tree import (
    EDGES,
    NODES,
    NODES_PER_SEAT,
    NONE,
    Trees,
    edges_of,
    is_proven_loss,
    mover_of,
    proven_value,
)

PROVEN_DISCOUNT = 0.999  # the most per step to a proven end, to prefer quick wins and slow losses
NOISE_SALT = -1
ALL_SEATS = -1  # as bits
KNOWN, NEW, OVER = range(3)  # where a simulation has arrived


@inline
def init_root(trees: Trees, config: SearchConfig, game: int, movers: int) -> None:
    """Start the game's tree with a root that has no edges yet, and stand on it."""
    root = trees.roots[game]
    root.simulations_left, root.simulations_done = config.num_simulations, 0
    root.node, root.num_considered = game, 0
    # The range of any other game's values is learned on the way.
    root.min_value, root.max_value = (-1.0, 1.0) if trees.is_win_loss else (np.inf, -np.inf)
    _init_node(trees, game, NONE, movers)


@inline
def begin_simulation(trees: Trees, game: int) -> None:
    root = trees.roots[game]
    root.node, root.depth, root.new_nodes, root.waiting = game, 0, 0, 0
    root.simulations_left -= 1


@inline
def add_edges(trees: Trees, index: int, seat: int, legal: Ints) -> None:
    """Give the node an edge for each of the seat's actions. Its seats must come in order."""
    node = trees.nodes[index]
    node.first_edge = trees.used[EDGES] - node.num_edges
    for action in legal:
        edge = trees.edges[trees.used[EDGES]]
        edge.action, edge.seat, edge.child, edge.visits = action, seat, NONE, 0
        edge.is_proven, edge.value, edge.value_sum = False, 0.0, 0.0
        trees.used[EDGES] += 1
    node.num_edges += len(legal)


@inline
def shuffle(legal: Ints, seed: int) -> None:
    """Shuffle actions with the next `len(legal)` seeds, since UCT tries new edges in order."""
    count = len(legal)
    for left in range(count, 0, -1):
        index = random_int(seed + 1 + count - left, left)
        legal[index], legal[left - 1] = legal[left - 1], legal[index]
    for index in range(count // 2):
        legal[index], legal[count - 1 - index] = legal[count - 1 - index], legal[index]


@inline
def select(trees: Trees, config: SearchConfig, game: int, actions: Ints) -> bool:
    """Write the movers' actions. Return False if their value is proven, and so is backed up."""
    root = trees.roots[game]
    index, movers = root.node, trees.nodes[root.node].movers
    if config.rollouts:
        for seat in range(len(actions)):
            if movers >> seat & 1:
                trees.chosen[index, seat] = edge = ucb_action_selection(trees, game, index, seat)
                actions[seat] = trees.edges[edge].action
        return True
    if index == game and config.max_num_considered_actions:
        edge = gumbel_root_action_selection(trees, game, config)
    else:
        edge = puct_action_selection(trees, game, index)
    seat = mover_of(trees, index)
    trees.chosen[index, seat], actions[seat] = edge, trees.edges[edge].action
    root.waiting |= 0 if root.new_nodes else movers
    if trees.edges[edge].is_proven:
        _back_up_proof(trees, config, game, index)
        return False
    return True


@inline
def find_child(trees: Trees, game: int, outcome: int) -> tuple[int, int]:
    """Return the child for the selected actions and this outcome, or NONE, and its key."""
    index = trees.roots[game].node
    # It hangs under the last mover's edge, so the others' edges are a part of its key.
    last = mover_of(trees, index)
    for seat in range(last):
        if trees.nodes[index].movers >> seat & 1:
            outcome = mix(outcome, trees.chosen[index, seat] + 1)
    child = trees.edges[trees.chosen[index, last]].child
    while child != NONE and trees.nodes[child].outcome != outcome:
        child = trees.nodes[child].sibling
    return child, outcome


@inline
def arrive(
    trees: Trees, config: SearchConfig, game: int, movers: int, rewards: Floats, outcome: int
) -> int:
    """Move on to where the selected actions have led. Return KNOWN, NEW or OVER.

    `outcome` tells apart what chance may do. A NEW node needs its edges, and then a value.
    """
    root = trees.roots[game]
    parent = root.node
    seat = mover_of(trees, parent)
    edge = trees.edges[trees.chosen[parent, seat]]
    if not movers:
        if trees.proves:
            edge.is_proven, edge.value = True, rewards[seat]
            _propagate_proof(trees, config, game, parent)
        for each in range(len(rewards)):
            trees.returns[each] = rewards[each]
        _back_up(trees, config, game, parent, ALL_SEATS)
        return OVER
    root.node, key = find_child(trees, game, outcome)
    if root.node != NONE:
        return KNOWN
    child = root.node = trees.used[NODES]
    trees.used[NODES] += 1
    root.new_nodes += 1
    _init_node(trees, child, parent, movers)
    trees.nodes[child].outcome, trees.nodes[child].sibling, edge.child = key, edge.child, child
    for each in range(len(rewards)):
        trees.rewards[child, each] = rewards[each]
    return NEW


@inline
def ends_in_proof(trees: Trees, config: SearchConfig, game: int) -> bool:
    """Return whether the new node's edges solve it. If so, back that up in place of a value."""
    index = trees.roots[game].node
    if not _propagate_proof(trees, config, game, index):
        return False
    _back_up_proof(trees, config, game, trees.nodes[index].parent)
    return True


@inline
def apply_rollout(trees: Trees, config: SearchConfig, game: int) -> None:
    """Back up `trees.returns`, which a rollout has earned from the simulation's last node."""
    _back_up_leaf(trees, config, game, ALL_SEATS)


@inline
def apply_evaluation(
    trees: Trees, config: SearchConfig, game: int, logits: Floats, value: float
) -> None:
    """Give the new node its priors and value. Back that up, unless a seat still waits for one."""
    root = trees.roots[game]
    node = trees.nodes[root.node]
    if trees.is_win_loss:
        value = min(max(value, -PROVEN_DISCOUNT), PROVEN_DISCOUNT)
    node.raw_value, node.value_sum = value, value
    if root.node == game:
        _prepare_root(trees, config, game, logits)
    softmax(logits[: node.num_edges], logits)
    for slot in range(node.num_edges):
        trees.edges[node.first_edge + slot].prior = logits[slot]
    if root.node == game:
        root.node = NONE
        return
    seats = len(trees.returns)
    root.waiting &= ~node.movers
    if root.waiting and not trees.others_sign and root.new_nodes < NODES_PER_SEAT * seats:
        return
    for seat in range(seats):
        trees.returns[seat] = value if node.movers >> seat & 1 else trees.others_sign * value
    _back_up_leaf(trees, config, game, ALL_SEATS if trees.others_sign else node.movers)


@inline
def _init_node(trees: Trees, index: int, parent: int, movers: int) -> None:
    node = trees.nodes[index]
    node.parent, node.movers, node.num_edges = parent, movers, 0
    node.visits, node.value_sum = 1, 0.0


@inline
def _prepare_root(trees: Trees, config: SearchConfig, game: int, logits: Floats) -> None:
    """Set a root's Gumbel logits, considered actions and value range, before any simulation."""
    root, noise = trees.roots[game], mix(trees.seeds[game], NOISE_SALT)
    for slot, edge in enumerate(edges_of(trees, game)):
        gumbel = (
            -math.log(-math.log(random_float(mix(noise, slot)) + 1e-300))
            if config.gumbel_noise
            else 0
        )
        trees.gumbel_logits[game, slot] = logits[slot] + gumbel
        root.num_considered += not is_proven_loss(trees.edges[edge])
    root.num_considered = min(
        root.num_considered, config.max_num_considered_actions, config.num_simulations
    )
    root.min_value = min(root.min_value, trees.nodes[game].raw_value)
    root.max_value = max(root.max_value, trees.nodes[game].raw_value)
    if proven_value(trees, game)[0]:
        root.simulations_left = 0


@inline
def _propagate_proof(trees: Trees, config: SearchConfig, game: int, start: int) -> bool:
    """Return whether this node on the path is solved. If so, carry that as far up as it holds."""
    index = start
    while True:
        is_solved, value = proven_value(trees, index)
        if not is_solved:
            return index != start
        if index == game:
            trees.roots[game].simulations_left = 0
            return True
        parent = trees.nodes[index].parent
        sign = 1 if trees.nodes[index].movers == trees.nodes[parent].movers else -1
        edge = trees.edges[trees.chosen[parent, mover_of(trees, parent)]]
        edge.is_proven, edge.value = True, value * sign * min(config.discount, PROVEN_DISCOUNT)
        index = parent


@inline
def _back_up_proof(trees: Trees, config: SearchConfig, game: int, index: int) -> None:
    """Back up the proven value of the edge that was chosen in this node."""
    seat = mover_of(trees, index)
    value = trees.edges[trees.chosen[index, seat]].value
    trees.returns[seat], trees.returns[1 - seat] = value, -value
    _back_up(trees, config, game, index, ALL_SEATS)


@inline
def _back_up_leaf(trees: Trees, config: SearchConfig, game: int, known: int) -> None:
    """Back up `trees.returns`, which are from the simulation's last node onwards."""
    leaf = trees.roots[game].node
    _add_rewards(trees, config, leaf)
    _back_up(trees, config, game, trees.nodes[leaf].parent, known)


@inline
def _add_rewards(trees: Trees, config: SearchConfig, index: int) -> None:
    """Turn the returns from this node onwards into those from its parent."""
    for seat in range(len(trees.returns)):
        trees.returns[seat] = trees.rewards[index, seat] + config.discount * trees.returns[seat]


@inline
def _back_up(trees: Trees, config: SearchConfig, game: int, index: int, known: int) -> None:
    """End the simulation: credit `trees.returns` to the chosen edges, from this node to the root.

    `known` has a bit for each seat whose return is known. Any other takes the network's value of
    its last turn on the path.
    """
    root, returns = trees.roots[game], trees.returns
    while True:
        node = trees.nodes[index]
        node.visits += 1
        for seat in range(len(returns)):
            if not node.movers >> seat & 1:
                continue
            if not known >> seat & 1:
                returns[seat], known = node.raw_value, known | 1 << seat
            edge = trees.edges[trees.chosen[index, seat]]
            edge.visits += 1
            if config.rollouts:
                edge.value_sum += returns[seat]
                continue
            node.value_sum += returns[seat]
            if not edge.is_proven:
                edge.value += (returns[seat] - edge.value) / edge.visits
            root.min_value = min(root.min_value, edge.value)
            root.max_value = max(root.max_value, edge.value)
        if index == game:
            break
        _add_rewards(trees, config, index)
        index = node.parent
    for seat in range(len(returns) if config.rollouts else 0):
        root.min_value = min(root.min_value, returns[seat])
        root.max_value = max(root.max_value, returns[seat])
    root.node = NONE
    root.simulations_done += 1
