"""A user's compiled game: the manual's own."""

import numpy as np
import pytest
from pettingzoo.test import api_test

from sparring.envs import InputError, make
from sparring.envs.registry import find_game
from sparring.league import tournament
from sparring.players import load
from sparring.trainers import train
from support.manual import DICE, STONES
from support.runs import SHORT, SHORT_ALPHAZERO, python

FLIPS = "kit.Symmetries(np.zeros((1, 11), int), np.arange(3)[None])"


@pytest.fixture(scope="module")
def stones(tmp_path_factory):
    (path := tmp_path_factory.mktemp("own") / "stones.py").write_text(STONES)
    return f"{path}:Stones,stones=10"


def test_it_gets_every_trainer_and_player_on_workers_too(stones, trained, home):
    train("ppo", SHORT | {"game": stones, "steps": 1}, home=home)
    changes = {"game": stones, "workers": 1, "alphazero.learning_rate": 0.01}
    train("alphazero", SHORT_ALPHAZERO | changes, home=home)
    result = tournament(stones, ["alphazero", "ppo,sims=200", "mcts:5"], workers=2, home=home)
    records = {player.name: player for player in result.players}
    # Whoever moves first can always win, and both have learned or found how.
    assert min(records[name].wins for name in ("alphazero", "ppo,sims=200")) > 130
    assert not any("forfeit" in note for note in result.notes)

    code = """
import sys
from sparring.cli import main
try:
    main(["report", "alphazero", "--home", sys.argv[1]])
finally:
    print([name for name in sys.modules if name.startswith("user_")])
"""
    assert python(code, home).endswith("[]")
    with pytest.raises(InputError, match="was trained for"):
        load("alphazero", stones.replace("stones=10", "stones=11"), home=home)


def test_it_is_an_environment_too(stones):
    api_test(env := make(stones))
    env.reset(seed=0)
    assert load("mcts:3000", stones).act(env) == 1  # which leaves 8


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("stones: int", "pebbles: int", "Unknown option 'stones'"),
        ("return count", "return 0", "must list an action"),
        ("out[action] = action", "out[action] = action + 3", "beyond action_count"),
        ("rewards, 1, 1", "rewards, 2, 1", "not a place in endings"),
        ("^= kit.BOTH", "= kit.BOTH", "not simultaneous"),
        ("-= actions[seat] + 1", "-= 0", "must end within"),
        ("out[state[STONES]] = 1", "out[0] = 'one'", "TypingError"),
        (
            "    stones: int",
            f"    symmetries = property(lambda _: {FLIPS})\n    stones: int",
            "permut",
        ),
        ("    endings =", "    reasons: tuple =", "endings"),
    ],
)
def test_broken_rules_are_refused(old, new, message, tmp_path):
    assert old in STONES
    (tmp_path / "broken.py").write_text(STONES.replace(old, new))
    with pytest.raises(InputError, match=message):
        find_game(f"{tmp_path}/broken.py:Stones,stones=10")


def test_a_single_players_masked_action_ends_only_its_own_game(tmp_path):
    (tmp_path / "dice.py").write_text(DICE)
    batch = find_game(f"{tmp_path}/dice.py:Dice").batch(np.arange(2))
    for _ in range(2):
        batch.step(np.ones((2, 1), int))
    die = batch.observe(np.array([1]), np.array([0]))[0, 0]
    assert batch.step(np.array([[1], [0]])).tolist() == [[0], [die]]
    assert (batch.ending(0), batch.scores.tolist()) == ("illegal move", [0, die])
