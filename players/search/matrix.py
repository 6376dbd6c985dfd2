"""One turn of look-ahead where both seats move at once.

Every pair of moves is tried, and the network values what follows. That is a zero-sum matrix game,
and regret matching+ (Tammelin, 2014) finds the mix to play in it. A seat sees only the position,
and never the other's choice. Where there is chance, each pair gets one sample of it.

Where moves are as good as tied, the least error in a value decides between them, and a network
wastes itself on learning that noise. So a seat may be charged a little for the square of each
chance. Then there is just one solution, which spreads over ties and follows the values smoothly.
"""

from typing import NamedTuple

import numpy as np

from sparring.envs.arrays import Floats, Ints, in_parts
from sparring.envs.compiled import allocating, summing
from sparring.envs.compiled_batch import CompiledBatch
from sparring.envs.compiled_game import CompiledGame
from sparring.envs.rules import Rules
from sparring.envs.seeds import mix
from sparring.envs.state import CHANCE, MOVERS, NOBODY, copy_state
from sparring.players.player import Turns
from sparring.players.sampling import draw
from sparring.players.search.terms import Effort, Judge, Verdict, look_past

MOST_PAIRS, MOST_JUDGED = 2**20, 2**13  # at a time
OVER = -1


class Pairs(NamedTuple):
    """Every pair of moves, turn by turn, in the order of a matrix with seat 0's moves as rows."""

    rewards: Floats  # (pairs,), for seat 0
    successors: Ints  # (pairs,): an index into `states`, or OVER
    states: Ints  # (distinct, state size). Many pairs lead to the same one


def solve_turn(turns: Turns, judge: Judge, effort: Effort) -> Verdict:
    batch, game = turns.batch, turns.batch.game
    assert isinstance(game, CompiledGame)
    verdict = Verdict.blank(len(turns), batch.legal_counts[turns.rows, turns.seats].max(initial=1))
    for rows in in_parts(len(turns), MOST_PAIRS // game.most_legal**2):
        own = turns[rows]
        shapes = batch.legal_counts[own.rows].clip(1)  # a seat that is not to act has one "move"
        pairs = _try_pairs(game.logic, own.states, batch.legal[own.rows], shapes, own.move_seeds)
        ahead = np.append(_values(game, pairs.states, judge), 0.0)  # OVER comes last
        payoffs = pairs.rewards + effort.discount * ahead[pairs.successors]
        _solve_all(payoffs, shapes, own.seats, effort, verdict.part(rows))
    verdict.places[:] = draw(verdict.policy, turns.move_seeds)
    verdict.simulations[:] = effort.simulations
    return verdict


def _values(game: CompiledGame, states: Ints, judge: Judge) -> Floats:
    """For seat 0. The two seats' views are averaged, which keeps the game zero-sum."""
    values = np.zeros(len(states))
    for part in in_parts(len(states), MOST_JUDGED):
        batch = CompiledBatch(game, states[part])
        rows, seats = batch.waiting()
        _, views = judge(batch.observe(rows, seats), batch.listed(rows, seats))
        values[part] = np.bincount(rows, views.clip(-1, 1) * (1 - 2 * seats)) / np.bincount(rows)
    return values


@allocating
def _try_pairs(rules: Rules, starts: Ints, legal: Ints, shapes: Ints, seeds: Ints) -> Pairs:
    count = (shapes[:, 0] * shapes[:, 1]).sum()
    rewards, successors = np.empty(count), np.full(count, OVER)
    states = np.empty((count, starts.shape[1]), np.int64)
    actions, paid, pair = np.empty(2, np.int64), np.zeros(2), 0
    known = {OVER: OVER}  # by their hashes. This entry gives it its type
    for turn in range(len(starts)):
        for first, second in np.ndindex(shapes[turn, 0], shapes[turn, 1]):
            state = states[len(known) - 1]
            copy_state(starts[turn], state)
            state[CHANCE] = mix(mix(seeds[turn], first), second)
            actions[0], actions[1] = legal[turn, 0, first], legal[turn, 1, second]
            rewards[pair] = look_past(rules, state, actions, paid)
            if state[MOVERS] != NOBODY:
                state[CHANCE] = key = 0
                for field in state:
                    key = mix(key, field)
                successors[pair] = known.setdefault(key, len(known) - 1)
            pair += 1
    return Pairs(rewards, successors, states[: len(known) - 1])


@allocating
def _solve_all(
    payoffs: Floats, shapes: Ints, seats: Ints, effort: Effort, verdict: Verdict
) -> None:
    start = 0
    for turn in range(len(shapes)):
        rows, columns = shapes[turn, 0], shapes[turn, 1]
        matrix = payoffs[start : start + rows * columns].reshape(rows, columns)
        own = np.ascontiguousarray(-matrix.T) if seats[turn] else matrix
        policy = verdict.policy[turn]
        verdict.values[turn] = match_regrets(own, effort.simulations, effort.smoothing, policy)
        start += rows * columns


@allocating
def match_regrets(matrix: Floats, rounds: int, smoothing: float, mix_out: Floats) -> float:
    """Write a near-optimal mix of the rows, and return the value of the game.

    The sides answer each other in turn, each playing its moves in proportion to the regret for not
    having done so before. Later rounds weigh more in the average, which is what converges.
    """
    rows, columns = matrix.shape
    against = np.ascontiguousarray(-matrix.T)
    ours, theirs = np.full(rows, 1 / rows), np.full(columns, 1 / columns)
    our_regrets, their_regrets = np.zeros(rows), np.zeros(columns)
    our_mean, their_mean, gains = np.zeros(rows), np.zeros(columns), np.empty(max(rows, columns))
    for done in range(rounds):
        weight = 3 / (done + 3)  # a running mean, by the square of the round
        _answer(against, theirs, our_regrets, ours, our_mean, weight, smoothing, gains)
        _answer(matrix, ours, their_regrets, theirs, their_mean, weight, smoothing, gains)
    value = 0.0
    for row in range(rows):
        mix_out[row] = our_mean[row]
        for column in range(columns):
            value += our_mean[row] * matrix[row, column] * their_mean[column]
    return value


@summing
def _answer(
    losses: Floats,
    other: Floats,
    regrets: Floats,
    own: Floats,
    mean: Floats,
    weight: float,
    smoothing: float,
    gains: Floats,
) -> None:
    """One side's half of a round. `losses` has a row for each move of the `other` side's mix."""
    earned = total = 0.0
    for row in range(len(own)):
        gains[row] = -smoothing * own[row]
    for move in range(len(other)):
        chance = other[move]
        if chance > 0:  # many are soon 0
            for row in range(len(own)):
                gains[row] -= chance * losses[move, row]
    for row in range(len(own)):
        earned += own[row] * gains[row]
    for row in range(len(own)):
        regrets[row] = max(regrets[row] + gains[row] - earned, 0.0)
        total += regrets[row]
    for row in range(len(own)):
        if total > 0:
            own[row] = regrets[row] / total
        mean[row] += weight * (own[row] - mean[row])
