"""`sparring check`, which plays its trial games in a process with bounds checks."""

import json

import pytest

from sparring.check import check
from sparring.cli import app
from sparring.envs import InputError
from sparring.envs.registry import find_game
from sparring.envs.wrappers.trials import deep_trials
from support import small_games

GAMES = small_games.__file__


def features_of(found):
    return {feature["name"]: (feature["works"], feature["detail"]) for feature in found["features"]}


def test_a_sound_game_gets_its_figures_and_its_features(capsys):
    app(["check", f"{GAMES}:TicTacToe,symmetric=true", "--games", "1500"], standalone_mode=False)
    text = " ".join(capsys.readouterr().out.split())
    assert "trial games 1,500, without a fault" in text
    assert "and at most 9 endings over 100.0%" in text
    assert "yes solve, table It has 765 states" in text
    assert "no algorithm=afterstate" in text


def test_an_index_out_of_bounds_is_found():
    with pytest.raises(InputError, match=r"IndexError.*out of bounds"):
        check(f"{GAMES}:TicTacToe,overruns=true", 100, 0)


def test_what_a_game_does_against_its_word_is_a_fault():
    game = find_game(f"{GAMES}:TicTacToe,draws=true")
    assert "set chance = True" in deep_trials._play(game, 200, 60, 0).faults[0]


def test_an_environment_that_hides_something_is_told_apart(capsys):
    app(["check", f"{GAMES}:Guess", "--games", "40", "--json"], standalone_mode=False)
    features = features_of(found := json.loads(capsys.readouterr().out))
    assert (found["games"], found["steps"], found["faults"]) == (40, 80, [])
    assert features["play"] == (True, "A seat is shown only what it observes.")
    assert not any(
        features[name][0] for name in ("solve, table", "clickable board", "augmentation")
    )
