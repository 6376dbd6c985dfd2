"""One turn of search where both seats move at once."""

import numpy as np
import pytest

from sparring.envs.registry import find_game
from sparring.envs.seeds import derive
from sparring.players.player import PolicyPlayer, Turns
from sparring.players.search import Effort, matrix, search
from sparring.players.search.matrix import match_regrets
from sparring.players.solved import grade, solve
from support.positions import scattered


def knowing(observations, legal):
    mine, theirs, won, lost, played = observations.T
    values = solve(find_game("betting")).values[played, won - lost, mine, theirs]
    return np.zeros(legal.shape, np.float32), values.astype(np.float32)


class Searcher(PolicyPlayer):
    def policy(self, turns):
        policy = search(turns, knowing, Effort(500)).policy  # a bet is its own place in the list
        return np.pad(policy, ((0, 0), (0, self.game.action_count - policy.shape[1])))


def test_regret_matching_solves_a_lopsided_rock_paper_scissors():
    mix = np.zeros(3)
    value = match_regrets(np.array([[0.0, -1, 2], [1, 0, -1], [-2, 1, 0]]) + 3, 2000, 0.0, mix)
    assert [value, *mix] == pytest.approx([3, 0.25, 0.5, 0.25], abs=2e-3)


def test_with_the_true_values_one_turn_of_search_is_perfect_play():
    assert grade(Searcher(find_game("betting")))["exploitability"] < 0.005


def test_each_seat_gets_its_own_value_and_draw_whatever_the_batch(monkeypatch):
    batch = scattered("betting", 1, count=60)
    rows, seats = batch.waiting()
    turns = Turns.of(batch, rows, seats, derive(rows, seats))
    together = search(turns, knowing, Effort(500))
    assert together.values == pytest.approx(knowing(turns.observations, turns.legal)[1], abs=2e-3)
    assert (together.policy[np.arange(len(turns)), together.places] > 0).all()
    monkeypatch.setattr(matrix, "MOST_PAIRS", 1)
    assert all(map(np.array_equal, search(turns, knowing, Effort(500)), together))
