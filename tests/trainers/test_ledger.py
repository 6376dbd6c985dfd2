"""The ledger's chains, and the targets that each algorithm makes of them."""

import numpy as np
import pytest

from sparring.trainers.dqn.runner import look_ahead
from sparring.trainers.ledger import Ledger, advantages, joined

ROW = np.array([0])


def step(ledger, values, rewards):
    """One step of one game. `values` has the value estimate of each seat that acts."""
    seats = np.array(list(values), np.int64)
    ledger.record(np.zeros_like(seats), seats, {"value": np.array(list(values.values()), float)})
    ledger.pay(np.array([rewards], float))


def value_targets(ledger, gamma=1.0, decay=1.0):
    expected, (columns, rewards, successors, ready) = ledger.ready, ledger.drain()
    assert ready.sum() == expected
    gains = advantages(rewards, columns["value"], successors, gamma, decay)
    return (gains + columns["value"])[ready].tolist()


def transitions(ledger, steps, gamma):
    """Each one's return, discount, and the value of where it leads."""
    expected, (columns, rewards, successors, ready) = ledger.ready, ledger.drain()
    assert ready.sum() == expected
    returns, discounts, ends = look_ahead(rewards, successors, np.flatnonzero(ready), steps, gamma)
    return list(zip(returns, discounts, columns["value"][ends], strict=True))


@pytest.mark.parametrize("loser", [0, 1])
def test_the_losers_last_move_carries_the_loss(loser):
    for_ppo, for_dqn = Ledger(1, 2), Ledger(1, 2)
    for ledger in (for_ppo, for_dqn):
        step(ledger, {loser: 0.25}, [0, 0])
        step(ledger, {1 - loser: 0.5}, [1, -1] if loser else [-1, 1])
        ledger.close(ROW)
    assert value_targets(for_ppo, decay=0.0) == [-1, 1]
    assert [each[:2] for each in transitions(for_dqn, 1, 1.0)] == [(-1, 0), (1, 0)]


def test_advantages_follow_each_seat_through_repeated_and_simultaneous_moves():
    ledger = Ledger(1, 2)
    step(ledger, {0: 1, 1: 2}, [1, 0])
    step(ledger, {0: 4}, [0, 3])
    step(ledger, {1: 8}, [2, 1])
    ledger.close(ROW)
    last_0, last_1 = 2 - 4, 1 - 8
    first_0, first_1 = (1 + 0.5 * 4) + 0.25 * last_0, (3 + 0.5 * 8) + 0.25 * last_1
    assert value_targets(ledger, 0.5, 0.5) == [first_0, first_1, 2, 1]


def test_an_open_decision_lends_its_value_and_keeps_its_rewards_for_the_next_batch():
    ledger = Ledger(1, 1)
    step(ledger, {0: 1}, [2])
    step(ledger, {0: 10}, [3])
    assert value_targets(ledger) == [12]
    ledger.pay(np.array([[4.0]]))
    ledger.close(ROW)
    assert value_targets(ledger) == [7]


def test_a_cut_chain_rests_on_its_last_value_and_the_next_starts_afresh():
    for_ppo, for_dqn = Ledger(1, 1), Ledger(1, 1, horizon=3)
    for ledger in (for_ppo, for_dqn):
        step(ledger, {0: 0}, [1])
        step(ledger, {0: 10}, [0])
        ledger.close(ROW, cut=True)
        step(ledger, {0: 0}, [100])
        ledger.close(ROW)
    assert value_targets(for_ppo, gamma=0.5) == [6, 100]
    assert transitions(for_dqn, 3, 0.5) == [(1, 0.5, 10), (100, 0, 0)]


def test_n_step_returns_do_not_depend_on_where_batches_end():
    ledger, found = Ledger(1, 1, horizon=2), []
    for number, reward in enumerate([1, 2, 4, 8]):
        step(ledger, {0: number}, [reward])
        found += transitions(ledger, 2, 0.5)
    ledger.close(ROW)
    assert found + transitions(ledger, 2, 0.5) == [(2, 0.25, 2), (4, 0.25, 3), (8, 0, 3), (8, 0, 3)]


def test_lists_of_actions_are_padded_when_joined():
    parts = [{"legal": np.array([[5]])}, {"legal": np.array([[1, 2]])}]
    assert joined(parts)["legal"].tolist() == [[5, -1], [1, 2]]
