"""The solution of Forest, and the optimal-move rate."""

import numpy as np
import pytest

from sparring.envs.compiled.game import CompiledBatch
from sparring.envs.games.forest.rules import MARKS
from sparring.envs.games.forest.symmetry import canonical
from sparring.envs.registry import find_game
from sparring.players import load
from sparring.players.player import Player
from sparring.players.solvers import grade, grade_with_notes, solve
from support.positions import batch_after, turns_of


@pytest.fixture(scope="module")
def solution():
    return solve(find_game("forest"))


def test_the_known_counts(solution):
    batch = CompiledBatch(solution.game, solution.positions(np.arange(solution.states)))
    over = batch.over
    values = np.where(over, -abs(batch.scores), solution.results(batch.states).max(axis=1))
    assert (solution.states, over.sum(), (over == 0).sum()) == (77_763, 8_310, 69_453)
    assert [(values > 0).sum(), (values == 0).sum(), (values < 0).sum()] == [34_110, 28_976, 14_677]
    assert len(solution.decisive[0]) == 50_333


def test_the_game_and_every_position_after_two_moves_is_a_draw(solution):
    assert solution.value == 0
    for first in range(16):
        replies = solution.results(batch_after("forest", [first]).states)[0]
        assert not np.delete(replies, first).any()


def test_the_known_optimal_move_rates():
    assert grade(load("random", "forest"))["optimal_move_rate"] == pytest.approx(0.3174, abs=5e-5)
    assert grade(load("table", "forest"))["optimal_move_rate"] == pytest.approx(1)


def test_only_a_player_whose_moves_vary_gets_an_estimate():
    class Uniform(Player):
        def choose(self, turns):
            return load("random", "forest").choose(turns)

    class First(Player):
        def choose(self, turns):
            return turns.masks.argmax(axis=1)

    metrics, (note,) = grade_with_notes(Uniform(find_game("forest")))
    rate, low, high = (metrics[f"optimal_move_rate{end}"] for end in ("", "_low", "_high"))
    assert rate - 0.005 < low < 0.31735 < high < rate + 0.005
    assert "is an estimate" in note
    metrics, notes = grade_with_notes(First(find_game("forest")))
    assert (list(metrics), notes) == (["optimal_move_rate"], [])


def test_graded_positions_are_real_and_face_every_way(solution):
    turns, _ = solution.decisive
    marks = turns.observations.sum(axis=(1, 2))
    assert (marks[:, 1] - marks[:, 0] == turns.seats).all()
    assert np.ptp(turns.observations.mean(axis=0), axis=(0, 1)).max() < 0.02


@pytest.mark.parametrize("seat", [0, 1])
def test_the_table_loses_to_no_line_of_play(seat):
    """Follow every move of the opponent, and every move that the table might choose."""
    table, batch = load("table", "forest"), batch_after("forest")
    while len(batch):
        turns = turns_of(batch)
        rows, moves = np.nonzero(table.policy(turns) if turns.seats[0] == seat else turns.masks)
        batch = CompiledBatch(batch.game, batch.states[rows])
        batch.step(np.column_stack([moves, moves]))
        assert (batch.scores * (1 - 2 * seat) >= 0).all()
        live = {canonical(*state[MARKS:]): state for state in batch.states[~batch.over]}
        batch = CompiledBatch(
            batch.game, np.reshape(list(live.values()), (-1, batch.states.shape[1]))
        )


def test_the_table_takes_the_quickest_win(solution):
    turns, _ = solution.decisive
    q_values, lengths = solution.look_up(turns.states)
    at_once = (q_values == 1) & (lengths == 0)
    has_choice = at_once.any(axis=1) & ((q_values > 0) & ~at_once).any(axis=1)
    assert has_choice.sum() > 1000
    batch = CompiledBatch(turns.batch.game, turns.states[has_choice])
    moves = load("table", "forest").choose(turns_of(batch))
    batch.step(np.column_stack([moves, moves]))
    assert batch.over.all()


def test_the_table_varies_among_equal_moves():
    moves = load("table", "forest").choose(turns_of(batch_after("forest", copies=1600)))
    assert np.bincount(moves, minlength=16).min() > 60
