import numpy as np
import pytest

from sparring.envs.compiled_batch import CompiledBatch
from sparring.envs.forest.rules import MARKS
from sparring.envs.forest.symmetry import canonical
from sparring.envs.registry import find_game
from sparring.players import load
from sparring.players.solved import grade, solve
from sparring.players.solved.forest import MERIT, OVER
from support.positions import after, turns_of


@pytest.fixture(scope="module")
def solution():
    return solve(find_game("forest"))


def test_the_known_counts(solution):
    merits, over = solution.classes[:, MERIT], solution.classes[:, OVER]
    assert (solution.states, over.sum(), (over == 0).sum()) == (77_763, 8_310, 69_453)
    assert [(merits > 0).sum(), (merits == 0).sum(), (merits < 0).sum()] == [34_110, 28_976, 14_677]
    assert len(solution.decisive[0]) == 50_333


def test_the_game_and_every_position_after_two_moves_is_a_draw(solution):
    assert solution.value == 0
    for first in range(16):
        replies = solution.merits(after("forest", [first]).states)[0]
        assert not np.delete(replies, first).any()


def test_the_known_optimal_move_rates():
    assert grade(load("random", "forest"))["optimal_move_rate"] == pytest.approx(0.3174, abs=5e-5)
    assert grade(load("table", "forest"))["optimal_move_rate"] == pytest.approx(1)


def test_graded_positions_are_real_and_face_every_way(solution):
    turns, _ = solution.decisive
    marks = turns.observations.sum(axis=(1, 2))
    assert (marks[:, 1] - marks[:, 0] == turns.seats).all()
    assert np.ptp(turns.observations.mean(axis=0), axis=(0, 1)).max() < 0.02


@pytest.mark.parametrize("seat", [0, 1])
def test_the_table_loses_to_no_line_of_play(seat):
    """Follow every move of the opponent, and every move that the table might choose."""
    table, batch = load("table", "forest"), after("forest")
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
    merits = solution.merits(turns.states)
    at_once = merits == 16 - turns.batch.steps[:, None]
    has_choice = at_once.any(axis=1) & ((merits > 0) & ~at_once).any(axis=1)
    assert has_choice.sum() > 1000
    batch = CompiledBatch(turns.batch.game, turns.states[has_choice])
    moves = load("table", "forest").choose(turns_of(batch))
    batch.step(np.column_stack([moves, moves]))
    assert batch.over.all()


def test_the_table_varies_among_equal_moves():
    moves = load("table", "forest").choose(turns_of(after("forest", copies=1600)))
    assert np.bincount(moves, minlength=16).min() > 60
