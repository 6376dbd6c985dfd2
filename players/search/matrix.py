"""One-step search for simultaneous moves, which solves each turn as a matrix game.

Every joint action is tried, and the network evaluates the state that follows. That gives a zero-sum
matrix game, and regret matching+ (Tammelin, 2014) finds a mixed strategy for it. A seat sees only
the position, and never the other's choice. With chance, each joint action gets one sample.

Where actions are nearly tied, the least error in a value decides between them, and a network wastes
its capacity on learning that noise. So `smoothing` can put a small L2 penalty on the probabilities.
Then the solution is unique, spreads over ties and follows the values smoothly.
"""

from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Floats, Ints, chunk_slices
from sparring.core.jit import allocating, fastmath
from sparring.core.seeds import mix
from sparring.envs.compiled.game import CompiledBatch, CompiledGame
from sparring.envs.compiled.rules import Rules
from sparring.envs.state import MOVERS, NOBODY, RNG_STATE, copy_state
from sparring.players.player import Turns
from sparring.players.sampling import draw
from sparring.players.search.base import Evaluate, SearchConfig, SearchOutput, search_step

MAX_PAIRS, MAX_EVALUATED = 2**20, 2**13  # in one batch
TERMINAL = -1


class JointActions(NamedTuple):
    """Every joint action, turn by turn, in row-major order with seat 0's actions as the rows."""

    rewards: Floats  # (pairs,), for seat 0
    successors: Ints  # (pairs,): an index into `states`, or TERMINAL
    states: Ints  # (distinct, state size). Many pairs lead to the same one


def solve_turn(turns: Turns, evaluate: Evaluate, config: SearchConfig) -> SearchOutput:
    """Solve each turn's matrix game, and sample an action from the seat's mixed strategy."""
    batch, game = turns.batch, turns.batch.game
    assert isinstance(game, CompiledGame)
    output = SearchOutput.zeros(
        len(turns), batch.legal_counts[turns.rows, turns.seats].max(initial=1)
    )
    for rows in chunk_slices(len(turns), MAX_PAIRS // game.most_legal**2):
        chunk = turns[rows]
        shapes = batch.legal_counts[chunk.rows].clip(1)  # a seat that is not to act has one "move"
        pairs = _step_joint_actions(
            game.logic,
            chunk.states,
            batch.legal[chunk.rows],
            shapes,
            chunk.move_seeds,
            game.is_win_loss,
        )
        next_values = np.append(
            _evaluate_states(game, pairs.states, evaluate), 0.0
        )  # TERMINAL comes last
        payoffs = pairs.rewards + config.discount * next_values[pairs.successors]
        _solve_all(payoffs, shapes, chunk.seats, config, output.part(rows))
    output.action_indices[:] = draw(output.action_weights, turns.move_seeds)
    output.simulations[:] = config.num_simulations
    return output


def _evaluate_states(game: CompiledGame, states: Ints, evaluate: Evaluate) -> Floats:
    """Return each state's value for seat 0. Averaging both seats' values keeps it zero-sum."""
    values = np.zeros(len(states))
    for part in chunk_slices(len(states), MAX_EVALUATED):
        batch = CompiledBatch(game, states[part])
        rows, seats = batch.pending_decisions()
        _, seat_values = evaluate(batch.observe(rows, seats), batch.legal_actions(rows, seats))
        bounded = seat_values.clip(-1, 1) if game.is_win_loss else seat_values
        values[part] = np.bincount(rows, bounded * (1 - 2 * seats)) / np.bincount(rows)
    return values


@allocating
def _step_joint_actions(
    rules: Rules, root_states: Ints, legal: Ints, shapes: Ints, seeds: Ints, in_score: bool
) -> JointActions:
    """Step every joint action from each root state, and merge identical successors."""
    count = (shapes[:, 0] * shapes[:, 1]).sum()
    rewards, successors = np.empty(count), np.full(count, TERMINAL)
    states = np.empty((count, root_states.shape[1]), np.int64)
    actions, step_rewards, pair = np.empty(2, np.int64), np.zeros(2), 0
    index_by_hash = {TERMINAL: TERMINAL}  # this entry lets Numba infer the type
    for turn in range(len(root_states)):
        for first, second in np.ndindex(shapes[turn, 0], shapes[turn, 1]):
            state = states[len(index_by_hash) - 1]
            copy_state(root_states[turn], state)
            state[RNG_STATE] = mix(mix(seeds[turn], first), second)
            actions[0], actions[1] = legal[turn, 0, first], legal[turn, 1, second]
            search_step(rules, state, actions, step_rewards, in_score, True)
            rewards[pair] = step_rewards[0]
            if state[MOVERS] != NOBODY:
                state[RNG_STATE] = key = 0
                for field in state:
                    key = mix(key, field)
                successors[pair] = index_by_hash.setdefault(key, len(index_by_hash) - 1)
            pair += 1
    return JointActions(rewards, successors, states[: len(index_by_hash) - 1])


@allocating
def _solve_all(
    payoffs: Floats, shapes: Ints, seats: Ints, config: SearchConfig, output: SearchOutput
) -> None:
    """Solve each turn's payoff matrix for its seat, and write the policy and value to `output`."""
    start = 0
    for turn in range(len(shapes)):
        rows, columns = shapes[turn, 0], shapes[turn, 1]
        matrix = payoffs[start : start + rows * columns].reshape(rows, columns)
        seat_matrix = np.ascontiguousarray(-matrix.T) if seats[turn] else matrix
        policy = output.action_weights[turn]
        output.values[turn] = regret_matching_plus(
            seat_matrix, config.num_simulations, config.smoothing, policy
        )
        start += rows * columns


@allocating
def regret_matching_plus(
    matrix: Floats, iterations: int, smoothing: float, strategy_out: Floats
) -> float:
    """Write a near-optimal mixed strategy over the rows, and return the value of the game.

    The sides update alternately, each playing its actions in proportion to their cumulative
    regrets. Later iterations weigh more in the average strategy, which is what converges.
    """
    rows, columns = matrix.shape
    opponent_matrix = np.ascontiguousarray(-matrix.T)
    ours, theirs = np.full(rows, 1 / rows), np.full(columns, 1 / columns)
    our_regrets, their_regrets = np.zeros(rows), np.zeros(columns)
    our_mean, their_mean, q_values = np.zeros(rows), np.zeros(columns), np.empty(max(rows, columns))
    for iteration in range(iterations):
        weight = 3 / (iteration + 3)  # a running mean, by the square of the iteration
        _update_strategy(
            opponent_matrix, theirs, our_regrets, ours, our_mean, weight, smoothing, q_values
        )
        _update_strategy(
            matrix, ours, their_regrets, theirs, their_mean, weight, smoothing, q_values
        )
    value = 0.0
    for row in range(rows):
        strategy_out[row] = our_mean[row]
        for column in range(columns):
            value += our_mean[row] * matrix[row, column] * their_mean[column]
    return value


@fastmath
def _update_strategy(
    losses: Floats,
    opponent_strategy: Floats,
    regrets: Floats,
    strategy: Floats,
    average: Floats,
    weight: float,
    smoothing: float,
    q_values: Floats,
) -> None:
    """Update one side's regrets, strategy and average strategy against the opponent's strategy.

    `losses` is (the opponent's actions, this side's actions).
    """
    expected = total = 0.0
    for row in range(len(strategy)):
        q_values[row] = -smoothing * strategy[row]
    for move in range(len(opponent_strategy)):
        prob = opponent_strategy[move]
        if prob > 0:  # many are soon 0
            for row in range(len(strategy)):
                q_values[row] -= prob * losses[move, row]
    for row in range(len(strategy)):
        expected += strategy[row] * q_values[row]
    for row in range(len(strategy)):
        regrets[row] = max(regrets[row] + q_values[row] - expected, 0.0)
        total += regrets[row]
    for row in range(len(strategy)):
        if total > 0:
            strategy[row] = regrets[row] / total
        average[row] += weight * (strategy[row] - average[row])
