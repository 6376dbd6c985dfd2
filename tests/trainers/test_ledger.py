import numpy as np
import pytest

from sparring.trainers.ledger import Ledger

ROW = np.array([0])


def step(ledger, values, rewards):
    """One step of one game. `values` has the value estimate of each seat that acts."""
    seats = np.array(list(values), np.int64)
    columns = {"vf_preds": np.array(list(values.values()), np.float32), "seat": seats}
    ledger.record(np.zeros_like(seats), seats, columns)
    ledger.pay(np.array([rewards], float))


@pytest.mark.parametrize("loser", [0, 1])
def test_the_losers_last_move_carries_the_loss(loser):
    ledger = Ledger(1, 2, gamma=1, gae_lambda=0)
    step(ledger, {loser: 0.25}, [0, 0])
    step(ledger, {1 - loser: 0.5}, [1, -1] if loser else [-1, 1])
    ledger.close(ROW, np.zeros((1, 2)))
    batch = ledger.drain()
    assert batch["seat"].tolist() == [loser, 1 - loser]
    assert batch["value_targets"].tolist() == [-1, 1]
    assert batch["advantages"].tolist() == [-1.25, 0.5]


def test_advantages_follow_each_seat_through_repeated_and_simultaneous_moves():
    ledger = Ledger(1, 2, gamma=0.5, gae_lambda=0.5)
    step(ledger, {0: 1, 1: 2}, [1, 0])
    step(ledger, {0: 4}, [0, 3])
    step(ledger, {1: 8}, [2, 1])
    ledger.close(ROW, np.zeros((1, 2)))
    last_0, last_1 = 2 - 4, 1 - 8
    first_0, first_1 = (1 + 0.5 * 4 - 1) + 0.25 * last_0, (3 + 0.5 * 8 - 2) + 0.25 * last_1
    assert ledger.drain()["advantages"].tolist() == [first_0, first_1, last_0, last_1]


def test_an_open_decision_lends_its_value_and_keeps_its_rewards_for_the_next_batch():
    ledger = Ledger(1, 1, gamma=1, gae_lambda=1)
    step(ledger, {0: 1}, [2])
    step(ledger, {0: 10}, [3])
    assert ledger.ready == 1
    assert ledger.drain()["value_targets"].tolist() == [12]
    ledger.pay(np.array([[4.0]]))
    ledger.close(ROW, np.zeros((1, 1)))
    assert ledger.drain()["value_targets"].tolist() == [7]


def test_a_truncated_game_is_worth_its_final_value_and_the_next_starts_afresh():
    ledger = Ledger(1, 1, gamma=0.5, gae_lambda=1)
    step(ledger, {0: 0}, [1])
    ledger.close(ROW, np.array([[10.0]]))
    step(ledger, {0: 0}, [100])
    ledger.close(ROW, np.array([[0.0]]))
    assert ledger.drain()["value_targets"].tolist() == [6, 100]
