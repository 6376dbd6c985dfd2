"""Tests of the rules, action masks and rewards of Tetris."""

import numpy as np
import pytest
from scipy.stats import chisquare

from sparring.envs import make
from sparring.envs.games.tetris.pieces import NAMES, SHAPES
from sparring.envs.games.tetris.rules import PIECE
from sparring.players import load
from support.positions import batch_after, random_positions, refresh_legal_actions, with_grid


def drawn(cells):
    return "/".join("".join(map(str, row)) for row in cells)


def mask_of(env):
    return env.batch.masks(*env.batch.pending_decisions()).reshape(4, -1).astype(int)


@pytest.mark.parametrize(
    ("piece", "rotations"),
    {
        "I": "1/1/1/1 1111 1/1/1/1 1111",
        "S": "011/110 10/11/01 011/110 10/11/01",
        "Z": "110/011 01/11/10 110/011 01/11/10",
        "O": "11/11 11/11 11/11 11/11",
        "T": "111/010 01/11/01 010/111 10/11/10",
        "L": "10/10/11 111/100 11/01/01 001/111",
        "J": "01/01/11 100/111 11/10/10 111/001",
    }.items(),
)
def test_each_rotation_lands_with_its_left_edge_in_the_column(piece, rotations):
    for rotation, drawing in enumerate(rotations.split()):
        grid = with_grid("/".join(["0" * 12] * 4), piece).step([7, rotation])[0]["grid"]
        rows = drawing.split("/")
        assert drawn(grid[-len(rows) :, 7 : 7 + len(rows[0])]) == drawing
        assert grid.sum() == 4


def test_the_known_mask():
    env = with_grid("000001/000011/000011/010011/011101/010111/110111", "I")
    assert drawn(mask_of(env)) == "101100/110000/101100/110000"
    assert env.action_name([3, 2]) == "column 3 at 180 degrees"


@pytest.mark.parametrize(("lines", "reward"), [(0, 0), (1, 40), (2, 100), (3, 300), (4, 1200)])
def test_line_clear_rewards(lines, reward):
    env = with_grid("/".join(["0000", *["0110"] * (4 - lines), *["0111"] * lines]), "I")
    observation, actual_reward, _, _, info = env.step([0, 0])
    assert (actual_reward, info["score"], info["lines"]) == (reward, reward, lines)
    assert drawn(observation["grid"]) == "/".join(["0000"] * (1 + lines) + ["1110"] * (4 - lines))


def test_lines_that_are_apart_clear_together():
    observation, actual_reward, *_ = with_grid("0000/0100/0111/0010/0111", "I").step([0, 0])
    assert (drawn(observation["grid"]), actual_reward) == ("0000/0000/0000/1100/1010", 100)


def test_a_piece_must_fit_before_its_lines_clear():
    env = with_grid("0111/0111/0111/1011", "L")
    assert not env.batch.legal_counts.any()
    assert not mask_of(with_grid("0000/0111/0111/1011", "I"))[0].any()


@pytest.mark.parametrize("action", [[0, 0], [1, 1]])
def test_a_masked_action_ends_the_game_with_nothing(action):
    observation, actual_reward, over, truncated, info = with_grid("0000/0000/0000/1000", "I").step(
        action
    )
    assert (actual_reward, over, truncated, info["ending"]) == (0, True, False, "illegal move")
    assert observation["grid"].sum() == 1


def test_a_piece_with_no_place_ends_the_game():
    observation, actual_reward, over, _, info = with_grid("0010/0010/1010/1010", "I").step([1, 0])
    assert (actual_reward, over, info["ending"]) == (0, True, "no room")
    assert not observation["action_mask"].any()


def test_the_step_count_rises_to_the_limit_and_stays_in_the_space():
    env, player = make("tetris", num_rows=20), load("dellacherie", "tetris")
    assert env.reset(seed=0)[0]["step_count"] == 0
    for count in range(1, 401):
        observation, _, over, truncated, info = env.step(player.act(env))
        assert (observation["step_count"], over, truncated) == (count, False, count == 400)
        assert observation in env.observation_space
    assert info["ending"] == "time limit"


def test_without_a_limit_play_goes_on():
    env, player = make("tetris:num_rows=20,time_limit=null"), load("dellacherie", "tetris")
    env.reset(seed=0)
    assert not any(any(env.step(player.act(env))[2:4]) for _ in range(450))


def test_pieces_are_uniform_and_independent():
    batch = batch_after("tetris", copies=10_000)
    first = batch.states[:, PIECE].copy()
    batch.step(np.zeros((len(batch), 1), np.int64))
    assert chisquare(np.bincount(7 * first + batch.states[:, PIECE], minlength=49)).pvalue > 0.01


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "columns"), [(10, 10), (7, 5)])
def test_jumanji_plays_the_same_game(rows, columns):
    jax = pytest.importorskip("jax")
    peer = pytest.importorskip("jumanji.environments").Tetris(rows, columns)
    reset, step = jax.jit(peer.reset), jax.jit(peer.step)
    pieces = {SHAPES[piece, 0].tobytes(): piece for piece in range(len(NAMES))}
    env, generator = make("tetris", num_rows=rows, num_cols=columns), np.random.default_rng(0)
    players, rewards = [load(name, "tetris") for name in ("dellacherie", "random")], set()

    def give_the_same_piece(theirs):
        env.batch.states[0, PIECE] = pieces[np.asarray(theirs.tetromino, np.uint8).tobytes()]

    for seed in range(60):
        state, timestep = reset(jax.random.PRNGKey(seed))
        env.reset(seed=seed)
        start = env.batch.states[0, :PIECE].copy()
        while True:
            give_the_same_piece(timestep.observation)
            env.batch.states[0, :PIECE] = start  # our own piece may have had no room
            masks = refresh_legal_actions(env).batch.masks(np.array([0]), np.array([0]))
            assert (masks.reshape(4, -1) == np.asarray(timestep.observation.action_mask)).all()
            if timestep.last():
                break
            x, rotation = players[generator.random() < 0.25].act(env)
            observation, reward, *_ = env.step([x, rotation])
            state, timestep = step(state, np.array([rotation, x]))
            assert (observation["grid"] == np.asarray(timestep.observation.grid)).all()
            assert reward == float(timestep.reward)
            rewards.add(reward)
    assert rewards >= {0, 40, 100}


def test_the_last_observation_of_a_batch_fits_the_games_own_space():
    batch = random_positions("tetris:time_limit=3", 3, count=20)
    rows = np.flatnonzero(batch.truncated)
    observations = batch.observe(rows, np.zeros_like(rows))
    assert set(observations[:, -1]) == {3}
    assert all(observation in batch.game.observation_space for observation in observations)
