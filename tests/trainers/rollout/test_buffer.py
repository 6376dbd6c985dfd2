"""Tests of the rollout buffer's trajectories, and of the GAE and n-step targets made from them."""

import numpy as np
import pytest

from sparring.trainers.algorithms.dqn.runner import n_step_returns
from sparring.trainers.rollout.buffer import RolloutBuffer, concat_columns, gae

ROW = np.array([0])


def step(buffer, values, rewards):
    """Add one step of one game. `values` has the value estimate of each seat that acts."""
    seats = np.array(list(values), np.int64)
    buffer.add(np.zeros_like(seats), seats, {"value": np.array(list(values.values()), float)})
    buffer.add_rewards(np.array([rewards], float))


def value_targets(buffer, gamma=1.0, lambda_=1.0, count=None):
    expected, (columns, rewards, successors, ready) = (
        count or buffer.ready,
        buffer.take(count or buffer.ready),
    )
    assert ready.sum() == expected
    advantages = gae(rewards, columns["value"], successors, gamma, lambda_)
    return (advantages + columns["value"])[ready].tolist()


def transitions(buffer, steps, gamma, count=None):
    """Return each transition's n-step return, its discount, and the value to bootstrap from."""
    expected, (columns, rewards, successors, ready) = (
        count or buffer.ready,
        buffer.take(count or buffer.ready),
    )
    assert ready.sum() == expected
    returns, discounts, ends = n_step_returns(
        rewards, successors, np.flatnonzero(ready), steps, gamma
    )
    return list(zip(returns, discounts, columns["value"][ends], strict=True))


@pytest.mark.parametrize("loser", [0, 1])
def test_the_losers_last_move_carries_the_loss(loser):
    for_ppo, for_dqn = RolloutBuffer(1, 2), RolloutBuffer(1, 2)
    for buffer in (for_ppo, for_dqn):
        step(buffer, {loser: 0.25}, [0, 0])
        step(buffer, {1 - loser: 0.5}, [1, -1] if loser else [-1, 1])
        buffer.end(ROW)
    assert value_targets(for_ppo, lambda_=0.0) == [-1, 1]
    assert [each[:2] for each in transitions(for_dqn, 1, 1.0)] == [(-1, 0), (1, 0)]


def test_advantages_follow_each_seat_through_repeated_and_simultaneous_moves():
    buffer = RolloutBuffer(1, 2)
    step(buffer, {0: 1, 1: 2}, [1, 0])
    step(buffer, {0: 4}, [0, 3])
    step(buffer, {1: 8}, [2, 1])
    buffer.end(ROW)
    last_0, last_1 = 2 - 4, 1 - 8
    first_0, first_1 = (1 + 0.5 * 4) + 0.25 * last_0, (3 + 0.5 * 8) + 0.25 * last_1
    assert value_targets(buffer, 0.5, 0.5) == [first_0, first_1, 2, 1]


def test_an_open_decision_lends_its_value_and_keeps_its_rewards_for_the_next_batch():
    buffer = RolloutBuffer(1, 1)
    step(buffer, {0: 1}, [2])
    step(buffer, {0: 10}, [3])
    assert value_targets(buffer) == [12]
    buffer.add_rewards(np.array([[4.0]]))
    buffer.end(ROW)
    assert value_targets(buffer) == [7]


def test_a_truncated_trajectory_bootstraps_from_its_last_value_and_the_next_starts_afresh():
    for_ppo, for_dqn = RolloutBuffer(1, 1), RolloutBuffer(1, 1, horizon=3)
    for buffer in (for_ppo, for_dqn):
        step(buffer, {0: 0}, [1])
        step(buffer, {0: 10}, [0])
        buffer.end(ROW, truncated=True)
        step(buffer, {0: 0}, [100])
        buffer.end(ROW)
    assert value_targets(for_ppo, gamma=0.5) == [6, 100]
    assert transitions(for_dqn, 3, 0.5) == [(1, 0.5, 10), (100, 0, 0)]


def test_n_step_returns_do_not_depend_on_where_batches_end():
    buffer, found = RolloutBuffer(1, 1, horizon=2), []
    for number, reward in enumerate([1, 2, 4, 8]):
        step(buffer, {0: number}, [reward])
        found += transitions(buffer, 2, 0.5)
    buffer.end(ROW)
    assert found + transitions(buffer, 2, 0.5) == [(2, 0.25, 2), (4, 0.25, 3), (8, 0, 3), (8, 0, 3)]


def test_steps_beyond_the_batch_wait_for_the_next_with_their_successors():
    buffer = RolloutBuffer(1, 1)
    for rewards in ([1, 2, 4], [8, 16]):
        for reward in rewards:
            step(buffer, {0: 0}, [reward])
        buffer.end(ROW)
    assert [value_targets(buffer, count=count) for count in (1, 3, 1)] == [[7], [6, 4, 24], [16]]
    assert len(buffer) == 0


def test_lists_of_actions_are_padded_when_concat_columns():
    parts = [{"legal": np.array([[5]])}, {"legal": np.array([[1, 2]])}]
    assert concat_columns(parts)["legal"].tolist() == [[5, -1], [1, 2]]
