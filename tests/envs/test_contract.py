"""What every game and variant must do."""

import copy
import pickle

import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from pettingzoo.test import api_test, seed_test

from sparring.envs import InputError, make
from sparring.envs.batch import Batch
from sparring.envs.registry import GAMES, find_game
from sparring.players.uniform import RandomPlayer
from support.positions import after, scattered, step_with
from support.runs import python

every_game = pytest.mark.parametrize("spec", list(GAMES))


@every_game
def test_random_games_keep_their_promises(spec):
    batch = after(spec, copies=50)
    game = batch.game
    while not batch.over.all():
        rows, seats = batch.waiting()
        assert set(rows) == set(np.flatnonzero(~batch.over))
        assert all(seen in game.observation_space for seen in batch.observe(rows, seats))
        assert (batch.masks(rows, seats).sum(axis=1) == batch.legal_counts[rows, seats]).all()
        over, before = batch.over, batch.states.copy()
        rewards = step_with(RandomPlayer(game), batch)
        assert (batch.states[over] == before[over]).all()
        assert not rewards[over].any()
    assert "illegal move" not in {batch.ending(row) for row in range(50)}


@every_game
def test_a_game_does_not_depend_on_its_batch(spec):
    assert (scattered(spec, 12, count=3).states == scattered(spec, 12, count=40).states[:3]).all()


@every_game
def test_a_reset_game_is_a_new_game(spec):
    batch = scattered(spec, 5, count=4)
    others = batch.states[:3].copy()
    batch.reset(np.array([3]), np.array([77]))
    fresh = Batch.new(batch.game, np.array([77]))
    assert (batch.states == [*others, *fresh.states]).all()
    assert (batch.legal_counts[3] == fresh.legal_counts[0]).all()


@every_game
@pytest.mark.parametrize("outside", [-1, 2**40])
def test_an_action_outside_the_space_changes_no_game(spec, outside):
    batch = after(spec, copies=2)
    before, actions = batch.states.copy(), batch.legal[:, :, 0].copy()
    actions[1] = outside
    with pytest.raises(ValueError, match="must be from 0"):
        batch.step(actions)
    assert (batch.states == before).all()


@pytest.mark.parametrize(("row", "seat"), [(2, 0), (-1, 0), (0, 2)])
def test_rows_and_seats_are_checked_before_compiled_code_uses_them(row, seat):
    batch = after("forest", copies=2)
    for read in (batch.observe, batch.masks):
        with pytest.raises(IndexError):
            read(np.array([row]), np.array([seat]))


@every_game
@pytest.mark.filterwarnings("ignore:Observation")
def test_the_standard_interface(spec):
    api_test(make(spec), num_cycles=200)
    seed_test(lambda: make(spec), num_cycles=50)


@every_game
@pytest.mark.parametrize("action", [-1, 10**30, 1.5, "a1", None, [1]])
def test_an_environment_refuses_what_is_no_action(spec, action):
    env = make(spec)
    env.reset(seed=0)
    before = env.batch.states.copy()
    with pytest.raises(ValueError, match="An action is"):
        env.step(action)
    assert (env.batch.states == before).all()


@every_game
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_carries_on_by_itself(spec, clone):
    env = make(spec)
    env.reset(seed=0)
    env.step(3)
    twin = clone(env)
    twin.step(4)
    assert (twin.batch.states != env.batch.states).any()
    env.step(4)
    assert (twin.batch.states == env.batch.states).all()


@every_game
def test_a_step_before_reset_says_so(spec):
    with pytest.raises(ResetNeeded):
        make(spec).step(0)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("forrest", "Did you mean 'forest'"),
        ("forest:size=5", "no options"),
        ("forest:5", "key=value"),
    ],
)
def test_a_bad_spec_is_explained(spec, message):
    with pytest.raises(InputError, match=message):
        find_game(spec)


def test_the_games_load_neither_torch_nor_ray():
    code = "import sys, sparring.envs as e; e.make('forest').reset(); print(*sys.modules)"
    assert not {"torch", "ray"} & set(python(code).split())
