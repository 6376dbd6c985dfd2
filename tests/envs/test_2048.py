"""Tests of the rules, rewards and observations of 2048."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from sparring.envs import make
from sparring.envs.games.twenty48.board import DOWN, LEFT, RIGHT, UP, valid_moves
from sparring.envs.games.twenty48.rules import BOARD, HIGHEST_EXPONENT, VALID_MOVES
from sparring.envs.state import STEPS
from support.positions import batch_after, refresh_legal_actions

TURNS_TO_THE_LEFT = {UP: 1, DOWN: 3, LEFT: 0, RIGHT: 2}


def with_tiles(*rows, rules="default"):
    tiles = np.ravel([*rows, *[[0] * 4] * (4 - len(rows))])
    exponents = np.log2(tiles.clip(1)).astype(np.int64)
    env = make("2048", rules=rules)
    env.reset(seed=0)
    board = np.bitwise_or.reduce(exponents << 4 * np.arange(16))
    env.batch.states[0, [BOARD, VALID_MOVES, HIGHEST_EXPONENT]] = (
        board,
        valid_moves(board),
        exponents.max(),
    )
    return refresh_legal_actions(env)


def tiles_in(observation):
    return (observation[..., 1:] // 255) @ (2 << np.arange(15))


def reference_slide(tiles, move):
    """Return the board before the new tile, and the merged tiles, by a reference implementation."""
    rows, merged = [], []
    for row in np.rot90(tiles, TURNS_TO_THE_LEFT[move]):
        pending, done = [tile for tile in row if tile], []
        while pending:
            done.append(pending.pop(0))
            if pending and pending[0] == done[-1] < 32768:
                done[-1] += pending.pop(0)
                merged.append(done[-1])
        rows.append(done + [0] * (4 - len(done)))
    return np.rot90(rows, -TURNS_TO_THE_LEFT[move]), merged


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([0, 2, 2, 4, 8, 2048, 16384, 32768]), min_size=16, max_size=16),
    st.integers(0, 3),
)
def test_any_move_matches_a_reference_implementation(cells, move):
    tiles = np.reshape(cells, (4, 4))
    observation, reward, _, _, info = with_tiles(*tiles, rules="standard").step(move)
    expected, merged = reference_slide(tiles, move)
    now = tiles_in(observation)
    added = (now - expected)[now != expected].tolist()
    assert added in ([[]] if (expected == tiles).all() else [[2], [4]])
    assert not expected[now != expected].any()
    assert reward == info["score"] == sum(merged)
    assert info["max_tile"] == max(now.max(), 1)
    assert info["action_mask"].tolist() == [
        (reference_slide(now, direction)[0] != now).any() for direction in range(4)
    ]


def test_a_tile_sets_channel_0_and_that_of_its_exponent():
    observation = with_tiles([2, 32768, 0, 0]).step(LEFT)[0]
    assert (observation.dtype, set(observation.ravel())) == (np.uint8, {0, 255})
    assert np.argwhere(observation).tolist() == [[0, 0, 0], [0, 0, 1], [0, 1, 0], [0, 1, 15]]


@pytest.mark.parametrize(("rules", "fours"), [("default", 0), ("standard", 0.1)])
def test_a_game_starts_with_two_tiles_anywhere(rules, fours):
    batch = batch_after(f"2048:rules={rules}", copies=20_000)
    tiles = tiles_in(batch.observe(*batch.pending_decisions())).reshape(-1, 16)
    assert (np.count_nonzero(tiles, axis=1) == 2).all()
    assert chisquare(np.count_nonzero(tiles, axis=0)).pvalue > 0.01
    assert set(tiles.ravel()) <= {0, 2, 4}
    assert (tiles[tiles > 0] == 4).mean() == pytest.approx(fours, rel=0.05)


@pytest.mark.parametrize(
    ("row", "default", "standard"),
    [
        ([0, 2, 4, 0], 0, 0),
        ([2, 2, 8, 8], 2 + 4, 4 + 16),
        ([2, 2, 2, 2], 2 + 2, 4 + 4),
        ([1024, 1024, 2, 2], 11 + 2, 2048 + 4),
        ([2048, 2048, 2, 2], 22 + 12, 4096 + 4),
        ([4096, 2, 2, 0], 12, 4),
    ],
)
def test_merge_rewards(row, default, standard):
    for rules, reward in (("default", default), ("standard", standard)):
        _, actual_reward, over, _, info = with_tiles(row, rules=rules).step(LEFT)
        assert (actual_reward, over, info["score"]) == (reward, False, standard)


def test_32768_ends_only_the_default_game():
    _, reward, over, _, info = with_tiles([16384, 16384, 0, 0]).step(LEFT)
    assert (reward, over, info["ending"]) == (1000 + 10 + 15, True, "made 32768")
    assert with_tiles([16384, 16384, 0, 0], rules="standard").step(LEFT)[1:3] == (32768, False)


@pytest.mark.parametrize(("rules", "reward"), [("default", 1), ("standard", 0)])
def test_no_move_left_ends_the_game(rules, reward):
    rows = [0, 8, 16, 32], [16, 32, 64, 128], [8, 16, 32, 64], [16, 32, 64, 128]
    _, actual_reward, over, truncated, info = with_tiles(*rows, rules=rules).step(LEFT)
    assert (actual_reward, over, truncated, info["ending"]) == (reward, True, False, "no move left")
    assert not info["action_mask"].any()


@pytest.mark.parametrize(("rules", "cost"), [("default", 5), ("standard", 0)])
@pytest.mark.parametrize(("valid_steps", "tolerated"), [(0, 16), (179, 19), (180, 20)])
def test_invalid_moves_change_nothing_until_there_are_too_many(rules, cost, valid_steps, tolerated):
    env = with_tiles([2, 4, 0, 0], rules=rules)
    env.batch.states[0, STEPS] = valid_steps
    for _ in range(tolerated):
        observation, reward, over, _, _ = env.step(LEFT)
        assert (reward, over, tiles_in(observation).sum()) == (-cost, False, 6)
    _, reward, over, _, info = env.step(LEFT)
    assert (reward, over, info["ending"]) == (-2 * cost, True, "too many invalid moves")
