"""Which edge a simulation takes, and what a finished search makes of its root.

Within a tree it is PUCT (Silver et al., 2017): the edge with the most of
`value + EXPLORATION * prior * sqrt(node visits) / (1 + visits)`.

A root may instead follow Danihelka et al. (2022). Candidates are drawn without replacement, by
adding Gumbel noise to the logits. They share the simulations equally, and the worse half drops out
again and again, by `noise + logit + sigma(value)`. The last one standing is on average no
worse than a move drawn from the policy, however few the simulations. The target to learn from is
`softmax(logit + sigma(value))`, in which an untried move has the root's own value.
"""

import math

from sparring.envs.arrays import Array
from sparring.envs.compiled import compiled, merged
from sparring.players.sampling import softmax
from sparring.players.search.nodes import NONE, Trees, edges_of, is_lost, proof, scale_of
from sparring.players.search.terms import Effort, Verdict

EXPLORATION = 1.25  # for values whose range has a width of 1
DOUBT = 0.1  # an untried move is taken to be this much worse than its node, in the same unit
VISIT_BASE = 50  # the paper's `c_visit`
HOPELESS = -1e9
LEAST_PRIOR = 1e-30


@merged
def by_puct(trees: Trees, game: int, index: int) -> int:
    node, scale = trees.nodes[index], scale_of(trees.roots[game])
    untried = node.total / node.visits * scale - DOUBT
    curiosity = EXPLORATION * math.sqrt(node.visits)
    best, best_bound = NONE, -math.inf
    for place in edges_of(trees, index):
        edge = trees.edges[place]
        known = edge.value * scale if edge.visits or edge.is_proven else untried
        bound = known + curiosity * edge.prior / (1 + edge.visits) + HOPELESS * is_lost(edge)
        if best == NONE or bound > best_bound:
            best, best_bound = place, bound
    return best


@merged
def by_halving(trees: Trees, game: int, effort: Effort) -> int:
    """The best of the root's moves that are as far along as the schedule."""
    root, first = trees.roots[game], trees.nodes[game].first
    due = visits_due(root.candidates, effort.simulations, root.made)
    weight = _weight(trees, game, effort)
    best, best_score = NONE, -math.inf
    for place in edges_of(trees, game):
        edge = trees.edges[place]
        if edge.visits == due:
            known = weight * edge.value if due else 0.0
            score = trees.leads[game, place - first] + known + HOPELESS * is_lost(edge)
            if best == NONE or score > best_score:
                best, best_score = place, score
    return best


@compiled
def visits_due(candidates: int, simulations: int, made: int) -> int:
    """How many visits the move has had that gets the next one, under sequential halving."""
    if candidates < 2:
        return made
    halvings, visits = math.ceil(math.log2(candidates)), 0
    while True:
        each = max(simulations // (halvings * candidates), 1)
        if made < each * candidates:
            return visits + made // candidates
        made, visits = made - each * candidates, visits + each
        candidates = max(candidates // 2, 2)


@compiled
def conclude(trees: Trees, effort: Effort, verdict: Verdict) -> None:
    for game in range(len(trees.roots)):
        node, policy = trees.nodes[game], verdict.policy[game]
        edges = trees.edges[node.first : node.first + node.count]
        is_certain, exact = proof(trees, game)
        weight, untried = _weight(trees, game, effort), _mixed_value(node, edges)
        best, best_rank = 0, (-1, 0, 0.0)
        for place in range(len(edges)):
            edge = edges[place]
            value = edge.value if edge.visits or edge.is_proven else untried
            is_wanted = edge.is_proven and value == exact if is_certain else not is_lost(edge)
            logit = math.log(max(edge.prior, LEAST_PRIOR))
            policy[place] = logit + weight * (value - untried) if is_wanted else HOPELESS
            merit = trees.leads[game, place] + weight * value if effort.candidates else value
            rank = (int(is_wanted), int(edge.visits), float(merit))
            if rank > best_rank:
                best, best_rank = place, rank
        softmax(policy[: len(edges)], policy)
        expected = 0.0
        for place in range(len(edges)):
            edge = edges[place]
            expected += policy[place] * (edge.value if edge.visits or edge.is_proven else untried)
        verdict.places[game], verdict.values[game] = best, expected
        verdict.simulations[game] = trees.roots[game].made


@merged
def _weight(trees: Trees, game: int, effort: Effort) -> float:
    """The slope of sigma, which grows as the values become surer."""
    most = 0
    for place in edges_of(trees, game):
        most = max(most, trees.edges[place].visits)
    return (VISIT_BASE + most) * effort.trust * scale_of(trees.roots[game])


@merged
def _mixed_value(node: Array, edges: Array) -> float:
    """The network's estimate for one visit, and the policy's mean of tried moves for the rest."""
    mass, total = 0.0, 0.0
    for edge in edges:
        if edge.visits and not is_lost(edge):
            mass += max(edge.prior, LEAST_PRIOR)
            total += max(edge.prior, LEAST_PRIOR) * edge.value
    tried = node["visits"] - 1 if mass else 0
    return float((node["estimate"] + (tried * total / mass if mass else 0)) / (1 + tried))
