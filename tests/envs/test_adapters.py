"""Tests of every game and variant through the Gymnasium and PettingZoo adapters."""

import copy
import pickle

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test

from sparring.envs import InputError, make
from sparring.envs.adapters.vector import BatchEnv
from sparring.envs.registry import GAMES, find_game
from support.positions import VARIANTS

every_game = pytest.mark.parametrize("spec", VARIANTS)
every_single_player_game = pytest.mark.parametrize(
    "spec", [spec for spec in VARIANTS if spec.startswith(("2048", "tetris"))]
)


def started(spec, seed=0, **options):
    env = make(spec, **options)
    env.reset(seed=seed)
    return env


def step(env, action):
    return env.step(dict.fromkeys(env.agents, action) if env.game.simultaneous else action)


def legal_action(env):
    _, seats = env.batch.pending_decisions()
    return env.view.action(env.batch.legal[0, seats[0], 1])


@every_game
@pytest.mark.filterwarnings("ignore:Observation", "ignore:Action mask numpy array is all zeros")
def test_the_libraries_own_checks(spec):
    game = find_game(spec)
    if game.seats == 1:
        check_env(gymnasium.make(GAMES[game.name].id, **game.options).unwrapped)
    elif game.simultaneous:
        parallel_api_test(make(spec), num_cycles=50)
        parallel_seed_test(lambda: make(spec), num_cycles=50)
    else:
        api_test(make(spec), num_cycles=50)
        seed_test(lambda: make(spec), num_cycles=20)


@pytest.mark.parametrize(
    ("maker", "arguments", "options", "spec"),
    [
        (gymnasium.make, ["sparring.envs:2048game-v0"], {}, "2048"),
        (gymnasium.make, ["sparring.envs:Tetris-v0"], {"num_rows": 7}, "tetris:num_rows=7"),
        (pettingzoo.make, ["aec", "sparring/forest-v0"], {}, "forest"),
        (pettingzoo.make, ["aec", "sparring/chess-v0"], {"max_plies": 9}, "chess:max_plies=9"),
        (pettingzoo.make, ["parallel", "sparring/betting-v0"], {"chips": 4}, "betting:chips=4"),
    ],
)
def test_registered_ids(maker, arguments, options, spec):
    assert maker(*arguments, **options).unwrapped.game.spec == spec


@every_game
@pytest.mark.parametrize("action", [-1, 5000, 10**30, 1.5, "a1", None, [1], [0, 4], [-1, 1], True])
def test_an_invalid_action_is_refused_and_changes_nothing(spec, action):
    env = started(spec)
    before = env.batch.states.copy()
    with pytest.raises(ValueError, match="An action must be"):
        step(env, action)
    assert (env.batch.states == before).all()


@every_game
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_continues_independently(spec, clone):
    env = started(spec, seed=1)
    copied, action = clone(env), legal_action(env)
    outcome = step(copied, action)
    assert (copied.batch.states != env.batch.states).any()
    assert data_equivalence(step(env, action), outcome)
    assert (copied.batch.states == env.batch.states).all()
    assert data_equivalence(copied.reset(), env.reset())
    assert (copied.batch.states == env.batch.states).all()


@every_game
def test_both_renderings_show_a_move(spec):
    text_env, image_env = (started(spec, render_mode=mode) for mode in ("ansi", "rgb_array"))
    text, frame = text_env.render(), image_env.render()
    assert text_env.action_name(legal_action(text_env))
    for env in (text_env, image_env):
        step(env, legal_action(env))
    assert isinstance(text, str)
    assert text_env.render() != text
    assert (frame.dtype, frame.shape[2]) == (np.uint8, 3)
    assert (image_env.render() != frame).any()


@every_game
def test_a_step_before_reset_says_so(spec):
    with pytest.raises(ResetNeeded):
        make(spec).step(0)


@pytest.mark.parametrize("seed", [-1, 1.5, "7", [1, 2]])
def test_a_bad_seed_is_explained(seed):
    with pytest.raises(InputError, match="whole number"):
        started("2048", seed)


def test_a_bad_render_mode_is_explained():
    with pytest.raises(InputError, match="ansi, rgb_array"):
        make("chess", render_mode="human")


@every_single_player_game
def test_the_vector_environment_is_native_and_equals_single_ones(spec):
    game = find_game(spec)
    native, looped = (
        gymnasium.make_vec(f"sparring.envs:{GAMES[game.name].id}", 3, mode, **game.options)
        for mode in (None, "sync")
    )
    assert isinstance(native, BatchEnv)
    assert native.observation_space == looped.observation_space
    assert data_equivalence(native.reset(seed=5), looped.reset(seed=5))
    native.action_space.seed(0)
    finished = 0
    for _ in range(200):
        actions = native.action_space.sample()
        (*ours, infos), (*theirs, all_infos) = native.step(actions), looped.step(actions)
        assert data_equivalence(tuple(ours), tuple(theirs))
        assert all((infos[key] == all_infos[key]).all() for key in infos)
        finished += (ours[2] | ours[3]).sum()
    assert finished


def test_one_bad_action_stops_the_whole_vector_step():
    envs = gymnasium.make_vec("2048game-v0", 3)
    envs.reset(seed=[4, 9, 4])
    before = envs.batch.states.copy()
    assert (before[0] == before[2]).all()
    for actions in ([0, 4, 0], [0, 0], 0):
        with pytest.raises(ValueError, match="3 of them"):
            envs.step(actions)
    assert (envs.batch.states == before).all()
