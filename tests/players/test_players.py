"""Tests of the `Player` contract, and of parsing players' specs."""

import pickle

import numpy as np
import pytest

from sparring.envs import InputError, make
from sparring.players import load
from sparring.players.registry import load_all
from sparring.players.sampling import draw
from sparring.players.snapshots.runs import RunIndex, snapshot_path
from support.positions import random_positions, turns_of
from support.runs import untrained

SPECS = ["random", "table", "mcts:1", "mcts:30", "run", "run,sample=true"]


@pytest.fixture
def home(tmp_path):
    run = tmp_path / "run"
    (run / "snapshots").mkdir(parents=True)
    for step in (0, 10, 20):
        untrained(step=step, seed=step).write(snapshot_path(run, step))
    RunIndex("forest", [0, 10, 20], latest=20, best=10).write(run)
    return tmp_path


@pytest.mark.parametrize("spec", SPECS)
def test_moves_are_legal_and_repeatable_on_any_worker(spec, home):
    player, turns = load(spec, "forest", home=home), turns_of(random_positions("forest", 11))
    chosen = player.choose(turns)
    assert turns.masks[np.arange(len(turns)), chosen].all()
    assert (pickle.loads(pickle.dumps(player)).choose(turns) == chosen).all()
    policy = player.policy(turns)
    assert not policy[~turns.masks].any()
    np.testing.assert_allclose(policy.sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize("spec", SPECS)
def test_act_plays_a_whole_game(spec, home):
    env, player = make("forest"), load(spec, "forest", home=home)
    env.reset()
    while not env.terminations["player_0"]:
        env.step(player.act(env))
    assert env.infos["player_0"]["ending"] != "illegal move"
    with pytest.raises(InputError, match="over"):
        player.act(env)


def test_act_follows_the_seed():
    env = make("forest")
    env.reset()
    players = [load("random", "forest", seed=seed) for seed in (1, 1, 2)]
    one, same, other = ([player.act(env) for _ in range(20)] for player in players)
    assert one == same != other
    assert len(set(one)) > 5
    with pytest.raises(InputError, match="not the turn of player_1"):
        players[0].act(env, "player_1")


def test_draws_follow_the_weights():
    actions = draw(np.tile([0, 1.0, 0, 3.0, 0], (20_000, 1)), np.arange(20_000))
    assert set(actions) == {1, 3}
    assert np.mean(actions == 3) == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize(
    ("spec", "name", "pinned_spec"),
    [
        ("mcts:9,name=a=b", "a=b", "mcts:9"),
        ("run", "run", "run@20"),
        ("run@best,sample=true", "run@best,sample=true", "run@10,sample=true"),
        ("run@0", "run@0", "run@0"),
    ],
)
def test_a_player_is_named_by_its_spec_and_pinned_when_loaded(spec, name, pinned_spec, home):
    player = load(spec, "forest", home=home)
    assert (player.name, player.spec) == (name, pinned_spec)


def test_all_means_every_snapshot(home):
    players = load_all("run@all", load("random", "forest").game, home)
    assert [player.name for player in players] == ["run@0", "run@10", "run@20"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("randon", "Did you mean 'random'"),
        ("mtcs:50", "Did you mean 'mcts:50'"),
        ("rnu@best", "Did you mean 'run@best'"),
        ("mcts", "as in mcts:400"),
        ("mcts:0", "from 1 to"),
        ("mcts:99999999999", "from 1 to"),
        ("table:3", "nothing after a colon"),
        ("random,nmae=x", "Did you mean 'name'"),
        ("random,name=", "Bad player option name"),
        ("random,name=a\x1b[31m", "Bad player option name"),
        ("run,sample=perhaps", "valid boolean"),
        ("run@12", "nearest is run@10"),
        ("run@worst", "best, all or a step"),
        ("run@all", "is 3 players"),
        ("gone.safetensors", "no snapshot at"),
    ],
)
def test_a_bad_spec_is_explained(spec, message, home):
    with pytest.raises(InputError, match=message):
        load(spec, "forest", home=home)
