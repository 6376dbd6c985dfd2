"""Tests of the rules, observations and symmetries of Forest."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring.envs import make
from sparring.envs.games.forest.rules import LINES_THROUGH
from sparring.envs.games.forest.symmetry import IMAGES, canonical, transform
from support.positions import batch_after

LINES = [
    *([4 * row + i for i in range(4)] for row in range(4)),
    *([4 * i + column for i in range(4)] for column in range(4)),
    *([4 * i + (shift + i) % 4 for i in range(4)] for shift in range(4)),
    *([4 * i + (shift - i) % 4 for i in range(4)] for shift in range(4)),
]


def bits(cells):
    return sum(1 << cell for cell in cells)


def test_the_lines_are_4_rows_4_columns_and_8_diagonals():
    assert set(LINES_THROUGH.ravel()) == {bits(line) for line in LINES}
    assert len(set(LINES_THROUGH.ravel())) == 16


@given(st.permutations(range(16)))
def test_any_game_ends_as_a_reference_implementation_says(cells):
    batch = batch_after("forest")
    for ply, cell in enumerate(cells):
        assert not batch.over[0]
        rewards = batch.step(np.full((1, 2), cell))[0].tolist()
        if any(set(line) <= set(cells[ply % 2 : ply + 1 : 2]) for line in LINES):
            result = -1 if ply % 2 else 1
            assert (rewards, batch.scores[0]) == ([result, -result], result)
            assert batch.ending(0) == "four in a line"
            break
        assert rewards == [0, 0]
    else:
        assert (batch.scores[0], batch.ending(0)) == (0, "full board")
    assert batch.over[0]


def test_a_wrapping_diagonal_wins():
    assert batch_after("forest", [1, 0, 6, 2, 11, 3, 12]).scores[0] == 1


def test_each_side_sees_its_own_marks_first():
    env = make("forest", render_mode="ansi")
    env.reset()
    env.step(6)
    assert np.argwhere(env.observe("player_0")["observation"]).tolist() == [[1, 2, 0]]
    assert np.argwhere(env.observe("player_1")["observation"]).tolist() == [[1, 2, 1]]
    assert env.unwrapped.action_name(6) == "c2"
    assert env.render().splitlines()[2] == "2 . . X ."


@pytest.mark.parametrize(("moves", "rewards"), [([5, 5], [1, -1]), ([5, 6, 6], [-1, 1])])
def test_a_taken_cell_loses(moves, rewards):
    env = make("forest")
    env.reset()
    for move in moves:
        env.step(move)
    assert list(env.rewards.values()) == rewards
    assert all(env.terminations.values())
    assert env.infos["player_0"] == {"ending": "illegal move", "result": rewards[0]}


def test_128_different_symmetries_keep_the_lines():
    assert len({tuple(image) for image in IMAGES}) == 128
    lines = {bits(line) for line in LINES}
    assert all({transform(line, symmetry) for line in lines} == lines for symmetry in range(128))


@given(st.integers(0, 2**16 - 1), st.integers(0, 2**16 - 1), st.integers(0, 127))
def test_symmetric_positions_share_a_key(mine, theirs, symmetry):
    transformed = transform(mine, symmetry), transform(theirs, symmetry)
    assert canonical(*transformed) == canonical(mine, theirs)
