"""Users' compiled games: the manual's own, and some with mistakes."""

import json

import numpy as np
import pytest
from pettingzoo.test import api_test

from sparring.envs import InputError, make
from sparring.envs.games.twenty48.game import Twenty48
from sparring.envs.registry import find_game, stored_game
from sparring.envs.symmetries import Symmetries
from sparring.envs.wrappers.trials.symmetry_checks import check_symmetries
from sparring.league import tournament
from sparring.players import load
from sparring.trainers import train
from support import compiled_quirks
from support.manual import DICE, STONES
from support.positions import batch_after
from support.runs import SHORT, SHORT_ALPHAZERO, python

QUIRKS = compiled_quirks.__file__
FLIPS = "kit.Symmetries(np.zeros((1, 11), int), np.arange(3)[None])"


@pytest.fixture(scope="module")
def stones(tmp_path_factory):
    (path := tmp_path_factory.mktemp("user") / "stones.py").write_text(STONES)
    return f"{path}:Stones,stones=10"


@pytest.mark.slow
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
        ("rewards, 1, 1", "rewards, 2, 1", "not an index into endings"),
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


@pytest.mark.parametrize("style", [compiled_quirks.SETTLES, compiled_quirks.WRITES])
def test_a_win_by_any_margin_counts_as_one_win(style, tmp_path):
    game = f"{QUIRKS}:Pairs,stake=3,style={style}"
    batch = batch_after(game, [0, 3, 2])
    assert (batch.step(np.full((1, 2), 4)).tolist(), batch.scores.tolist()) == ([[-3, 3]], [-1])
    players = ["random", "random,name=other"]
    doubled, plain = (
        tournament(spec, players, games=40, out=tmp_path / str(n), workers=0)
        for n, spec in enumerate([game, f"{QUIRKS}:Pairs"])
    )
    assert (doubled.games, doubled.players) == (40, plain.players)
    record = json.loads((doubled.folder / "results.json").read_text())["records"][0]
    assert record["seed"] > 2**31  # which `make` takes whole


@pytest.mark.parametrize(
    ("options", "note"),
    [("style=2", "all left SCORE at 0"), ("stake=0", "No random trial game paid a reward")],
)
def test_rules_that_never_give_a_result_are_noted(options, note):
    (found,) = find_game(f"{QUIRKS}:Pairs,{options}").notes
    assert note in found


@pytest.mark.parametrize("spec", ["Pairs", "Pairs,blocked=true", "Hidden"])
def test_a_right_symmetry_is_accepted(spec):
    assert find_game(f"{QUIRKS}:{spec},board=mirror,moves=mirror").notes == []


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ("Pairs,board=mirror", "does not lead to the image of the next observation"),
        ("Pairs,moves=mirror", "does not lead to the image of the next observation"),
        ("Hidden,board=mirror", "legal actions"),
        ("Pairs,board=shift,moves=shift", "does not end or pay as the game does"),
    ],
)
def test_a_wrong_symmetry_is_refused_by_its_row(spec, reason):
    with pytest.raises(InputError, match=f"row 1 of its symmetries is wrong: .*{reason}"):
        find_game(f"{QUIRKS}:{spec}")


def test_symmetries_are_checked_in_a_game_of_chance_and_for_its_afterstates():
    game = Twenty48(rules="standard")
    check_symmetries(game)

    class WrongActions(Twenty48):
        @property
        def symmetries(self):
            return Symmetries(game.symmetries.entries, np.tile(np.arange(4), (8, 1)))

    class Shifted(Twenty48):
        @property
        def afterstates(self):
            return game.afterstates._replace(images=np.add.outer([0, 1], np.arange(16)) % 16)

    with pytest.raises(InputError, match="row 1 of its symmetries"):
        check_symmetries(WrongActions())
    with pytest.raises(InputError, match="row 1 of its afterstates' images"):
        check_symmetries(Shifted())


def test_a_rule_that_few_games_reach_is_noticed_when_it_changes(stones, tmp_path):
    before = find_game(stones)
    stored = stored_game(before.name, json.loads(json.dumps(before.options)))
    slow = "(1 - 2 * seat) * (state[kit.STEPS] < 10))"  # ten single stones: 1 game in 13,000
    (tmp_path / "stones.py").write_text(STONES.replace("1 - 2 * seat)", slow))
    now = find_game(f"{tmp_path}/stones.py:Stones,stones=10")
    assert (before.rules_differ(stored), now.rules_differ(stored)) == (False, True)
    assert stored.rules_differ(now)
    assert now.plays_like(stored)
