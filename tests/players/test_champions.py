"""Tests of the shipped champions: their files, their strength and their options."""

import shlex

import numpy as np
import pytest

from sparring.envs import InputError, make
from sparring.envs.compiled.game import CompiledBatch
from sparring.envs.games.forest.rules import CELLS, MARKS
from sparring.league import tournament
from sparring.league.evaluation import evaluate
from sparring.players import load
from sparring.players.champions import FOLDER, MAX_BYTES, champion_games
from sparring.players.snapshots.snapshot import Snapshot
from sparring.players.solvers import grade
from sparring.trainers.config.files import read_config
from support.positions import turns_of

# Chess's run began with these, and was resumed with what its config now says.
FIRST_OVERRIDES = {
    "chess": [
        "nnue.capacity=9000000",
        "nnue.weight_decay=0.1",
        "nnue.learning_rate={0: 0.005, 0.1: 0.0016, 0.85: 0.0003, 1: 0.00002}",
    ]
}


@pytest.mark.parametrize("name", ["2048", "betting", "chess", "forest", "tetris"])
def test_a_champion_is_small_and_says_what_made_it(name):
    snapshot = Snapshot.read(path := FOLDER / f"{name}.safetensors")
    program, command, config, *rest = shlex.split(snapshot.command.partition(" && ")[0])
    arguments = ["--seed", str(snapshot.seed), *FIRST_OVERRIDES.get(name, [])]
    assert (program, command, rest) == ("sparring", "train", arguments)
    assert (read_config(config)["game"], snapshot.game.name) == (snapshot.game.spec, name)
    assert (name in champion_games(), path.stat().st_size <= MAX_BYTES) == (True, True)


def test_the_champions_are_as_good_as_the_manual_says():
    assert grade(load("champion", "forest"))["optimal_move_rate"] >= 0.99
    assert grade(load("champion", "betting"))["exploitability"] <= 0.007
    assert grade(load("champion,sims=500", "betting"))["exploitability"] <= 0.007


def can_be_beaten(player, seat):
    """Return whether any line of play from that seat wins against a deterministic player."""
    batch = player.game.batch(np.zeros(1, np.int64))
    while not batch.over.all():
        turns = turns_of(batch)
        moves = turns.legal if turns.seats[0] == seat else player.choose(turns)[:, None]
        batch = CompiledBatch(player.game, turns.states[np.nonzero(moves >= 0)[0]])
        batch.step(np.column_stack([moves[moves >= 0]] * 2))
        if (batch.over & (batch.returns[:, seat] > 0)).any():
            return True
        marks = batch.states[:, MARKS] << CELLS | batch.states[:, MARKS + 1]
        batch = CompiledBatch(player.game, batch.states[np.unique(marks, return_index=True)[1]])
    return False


def test_no_line_of_play_beats_the_forest_champion_as_one_beat_the_last():
    assert can_be_beaten(load("champion@0.1", "forest"), 1)
    assert not any(can_be_beaten(load("champion", "forest"), seat) for seat in range(2))


@pytest.mark.parametrize(
    ("game", "least"), [("2048:rules=standard", 75_000), ("2048", 75_000), ("tetris", 17_500)]
)
def test_a_champion_of_afterstates_is_strong_at_a_glance_and_looks_ahead_unasked(game, least):
    assert evaluate(load("champion,depth=1", game), 100)["mean_score"] > least
    assert load("champion", game).depth > 1


@pytest.mark.parametrize("root", ["puct", "gumbel"])
def test_with_search_it_never_loses_at_forest(root, tmp_path):
    field = ["table", f"champion,sims=64,root={root}"]
    result = tournament("forest", field, games=200, workers=0, home=tmp_path)
    assert [player.draws for player in result.players] == [200, 200]


def test_a_searching_player_acts_in_an_environment():
    env = make("betting")
    env.reset(seed=0)
    player = load("champion,sims=100", "betting")
    assert len({player.act(env, "player_1") for _ in range(30)}) > 1


@pytest.mark.parametrize(
    ("spec", "game", "message"),
    [
        ("champion", "gymnasium:CartPole-v1", "has no champion"),
        ("champion", "betting:chips=8", "was trained for betting"),
        ("champoin", "forest", "Did you mean 'champion'"),
        ("champion,sims=100001", "forest", "sims"),
        ("champion,root=gumbel", "forest", "with sims"),
        ("champion,sims=5,root=gumbel", "betting", "a game of turns"),
    ],
)
def test_a_bad_spec_is_explained(spec, game, message):
    with pytest.raises(InputError, match=message):
        load(spec, game)
