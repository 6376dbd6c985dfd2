"""Action selection in MCTS, and the action and policy that a finished search returns.

With rollouts, UCB1 takes each edge once, and then the one that maximises
`Q + C_UCB * sqrt(ln(node visits) / visits)`. With a network, PUCT (Silver et al., 2017) maximises
`Q + C_PUCT * prior * sqrt(node visits) / (1 + visits)`.

A root may instead follow Gumbel AlphaZero (Danihelka et al., 2022). Actions are sampled without
replacement, by adding Gumbel noise to the logits. Under Sequential Halving they share the
simulations equally, and the worse half by `gumbel + logit + sigma(Q)` is dropped repeatedly. The
last one left is on average no worse than an action sampled from the policy, however few the
simulations. The policy target is `softmax(logit + sigma(completed Q))`, in which an unvisited
action has the root's mixed value.
"""

import math

from sparring.core.arrays import Array, Floats
from sparring.core.jit import compiled, inline
from sparring.players.sampling import softmax
from sparring.players.search.base import SearchConfig, SearchOutput
from sparring.players.search.tree import (
    NONE,
    Trees,
    edges_of,
    is_proven_loss,
    proven_value,
    q_scale,
    value_range,
)

C_UCB = math.sqrt(2)  # for values whose range has a width of 2
C_PUCT = 1.25  # for values whose range has a width of 1
FPU_REDUCTION = 0.1  # first-play urgency: an unvisited edge's Q is this far below its node's
C_VISIT = 50  # as in the paper's sigma
MIN_LOGIT = -1e9  # rules an action out
MIN_PRIOR = 1e-30


@inline
def ucb_action_selection(trees: Trees, game: int, node: int, seat: int) -> int:
    """Return the seat's first unvisited edge, or else the one with the highest UCB1 score."""
    edges, visits = edges_of(trees, node), trees.nodes[node].visits - 1
    if visits < len(edges) and trees.nodes[node].movers == 1 << seat:
        return int(edges.start + visits)
    width = value_range(trees.roots[game]) or 1.0
    exploration = C_UCB * width / 2 * math.sqrt(math.log(max(visits, 1)))
    best, best_bound = NONE, -math.inf
    for index in edges:
        edge = trees.edges[index]
        if edge.seat != seat:
            continue
        if not edge.visits:
            return index
        bound = (edge.value_sum + exploration * math.sqrt(edge.visits)) / edge.visits
        if bound > best_bound:
            best, best_bound = index, bound
    return best


@inline
def puct_action_selection(trees: Trees, game: int, node_index: int) -> int:
    """Return the node's edge with the highest PUCT score, avoiding proven losses."""
    node, scale = trees.nodes[node_index], q_scale(trees.roots[game])
    unvisited_value = node.value_sum / node.visits * scale - FPU_REDUCTION
    exploration = C_PUCT * math.sqrt(node.visits)
    best, best_score = NONE, -math.inf
    for index in edges_of(trees, node_index):
        edge = trees.edges[index]
        q_value = edge.value * scale if edge.visits or edge.is_proven else unvisited_value
        bonus = exploration * edge.prior / (1 + edge.visits)
        score = q_value + bonus + MIN_LOGIT * is_proven_loss(edge)
        if best == NONE or score > best_score:
            best, best_score = index, score
    return best


@inline
def gumbel_root_action_selection(trees: Trees, game: int, config: SearchConfig) -> int:
    """Return the best root edge among those that Sequential Halving is due to visit."""
    root, first_edge = trees.roots[game], trees.nodes[game].first_edge
    required_visits = considered_visits(
        root.num_considered, config.num_simulations, root.simulations_done
    )
    sigma_scale = _sigma_scale(trees, game, config)
    best, best_score = NONE, -math.inf
    for index in edges_of(trees, game):
        edge = trees.edges[index]
        if edge.visits == required_visits:
            q_value = sigma_scale * edge.value if required_visits else 0.0
            logit = trees.gumbel_logits[game, index - first_edge]
            score = logit + q_value + MIN_LOGIT * is_proven_loss(edge)
            if best == NONE or score > best_score:
                best, best_score = index, score
    return best


@compiled
def considered_visits(num_considered: int, simulations: int, simulations_done: int) -> int:
    """Return the visit count of the action that Sequential Halving visits next."""
    if num_considered < 2:
        return simulations_done
    phases, visits = math.ceil(math.log2(num_considered)), 0
    while True:
        visits_each = max(simulations // (phases * num_considered), 1)
        if simulations_done < visits_each * num_considered:
            return visits + simulations_done // num_considered
        simulations_done -= visits_each * num_considered
        visits += visits_each
        num_considered = max(num_considered // 2, 2)


@compiled
def write_output(trees: Trees, config: SearchConfig, output: SearchOutput) -> None:
    """Write each finished tree's action, improved policy and value to `output`."""
    for game in range(len(trees.roots)):
        node, policy = trees.nodes[game], output.action_weights[game]
        edges = trees.edges[node.first_edge : node.first_edge + node.num_edges]
        is_solved, solved_value = proven_value(trees, game)
        sigma_scale, unvisited_value = _sigma_scale(trees, game, config), _mixed_value(node, edges)
        best, best_rank = 0, (-1, 0, 0.0)
        for index in range(len(edges)):
            edge = edges[index]
            value = edge.value if edge.visits or edge.is_proven else unvisited_value
            is_allowed = (
                edge.is_proven and value == solved_value if is_solved else not is_proven_loss(edge)
            )
            logit = math.log(max(edge.prior, MIN_PRIOR))
            policy[index] = (
                logit + sigma_scale * (value - unvisited_value) if is_allowed else MIN_LOGIT
            )
            score = (
                trees.gumbel_logits[game, index] + sigma_scale * value
                if config.max_num_considered_actions
                else value
            )
            rank = (int(is_allowed), int(edge.visits), float(score))
            if rank > best_rank:
                best, best_rank = index, rank
        softmax(policy[: len(edges)], policy)
        expected = 0.0
        for index in range(len(edges)):
            edge = edges[index]
            completed_q = edge.value if edge.visits or edge.is_proven else unvisited_value
            expected += policy[index] * completed_q
        output.action_indices[game], output.values[game] = best, expected
        output.simulations[game] = trees.roots[game].simulations_done


@inline
def write_visits(trees: Trees, game: int, seat: int, visits: Floats) -> None:
    """Write the root's visits for each of the seat's actions, plus a fraction for its mean."""
    root = trees.roots[game]
    for index in edges_of(trees, game):
        edge = trees.edges[index]
        if edge.seat == seat and edge.visits:
            above_least = edge.value_sum / edge.visits - root.min_value
            visits[edge.action] = edge.visits + max(above_least, 0.0) / (value_range(root) + 1)


@inline
def _sigma_scale(trees: Trees, game: int, config: SearchConfig) -> float:
    """Return the slope of sigma, `(c_visit + max visits) * c_scale`, for unscaled Q-values."""
    max_visits = 0
    for index in edges_of(trees, game):
        max_visits = max(max_visits, trees.edges[index].visits)
    return (C_VISIT + max_visits) * config.c_scale * q_scale(trees.roots[game])


@inline
def _mixed_value(node: Array, edges: Array) -> float:
    """Return the paper's `v_mix`, which stands in for the Q-values of unvisited actions.

    It counts the network's value as one visit, and the prior-weighted mean Q-value of the visited
    actions for all the other visits.
    """
    prior_sum, total = 0.0, 0.0
    for edge in edges:
        if edge.visits and not is_proven_loss(edge):
            prior_sum += max(edge.prior, MIN_PRIOR)
            total += max(edge.prior, MIN_PRIOR) * edge.value
    child_visits = node["visits"] - 1 if prior_sum else 0
    child_sum = child_visits * total / prior_sum if prior_sum else 0
    return float((node["raw_value"] + child_sum) / (1 + child_visits))
