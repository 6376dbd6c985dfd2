"""Tests of the one-step matrix search for simultaneous moves."""

import numpy as np
import pytest

from sparring.core.seeds import derive
from sparring.envs.registry import find_game
from sparring.players.player import PolicyPlayer, Turns
from sparring.players.search import SearchConfig, matrix, search
from sparring.players.search.matrix import regret_matching_plus
from sparring.players.solvers import grade, solve
from support.positions import random_positions


def true_values(observations, legal):
    mine, theirs, won, lost, played = observations.T
    values = solve(find_game("betting")).values[played, won - lost, mine, theirs]
    return np.zeros(legal.shape, np.float32), values.astype(np.float32)


class Searcher(PolicyPlayer):
    def policy(self, turns):
        output = search(turns, true_values, SearchConfig(500))
        policy = output.action_weights  # a bet is its own index among the legal actions
        return np.pad(policy, ((0, 0), (0, self.game.action_count - policy.shape[1])))


def test_regret_matching_solves_a_lopsided_rock_paper_scissors():
    strategy = np.zeros(3)
    value = regret_matching_plus(
        np.array([[0.0, -1, 2], [1, 0, -1], [-2, 1, 0]]) + 3, 2000, 0.0, strategy
    )
    assert [value, *strategy] == pytest.approx([3, 0.25, 0.5, 0.25], abs=2e-3)


def test_with_the_true_values_one_turn_of_search_is_perfect_play():
    assert grade(Searcher(find_game("betting")))["exploitability"] < 0.005


def test_each_seat_gets_its_own_value_and_draw_whatever_the_batch(monkeypatch):
    batch = random_positions("betting", 1, count=60)
    rows, seats = batch.pending_decisions()
    turns = Turns.of(batch, rows, seats, derive(rows, seats))
    together = search(turns, true_values, SearchConfig(500))
    assert together.values == pytest.approx(
        true_values(turns.observations, turns.legal)[1], abs=2e-3
    )
    assert (together.action_weights[np.arange(len(turns)), together.action_indices] > 0).all()
    monkeypatch.setattr(matrix, "MAX_PAIRS", 1)
    assert all(map(np.array_equal, search(turns, true_values, SearchConfig(500)), together))
