"""The solution of the betting game, and exploitability."""

import numpy as np
import pytest

from sparring.envs import InputError
from sparring.envs.registry import find_game
from sparring.players import load
from sparring.players.player import Player
from sparring.players.solvers import grade, grade_with_notes, solve
from sparring.players.solvers.exploitability import best_response
from support.positions import batch_after, step_with, turns_of


class Even(Player):
    """A player that bets 2 in every match."""

    def choose(self, turns):
        return turns.observations[:, 0].clip(max=2).astype(np.int64)


class Sampled(Player):
    """A wrapper that shows another player's moves, and hides their probabilities."""

    def __init__(self, player):
        super().__init__(player.game)
        self._player = player

    def choose(self, turns):
        return self._player.choose(turns)


def test_the_game_is_fair():
    assert solve(find_game("betting")).value == 0


@pytest.mark.parametrize(
    ("mine", "theirs", "lead", "left", "value"),
    [
        (7, 8, 1, 4, 0.489929),
        (10, 7, -1, 4, 0.134569),
        (5, 6, 1, 3, 0.421123),
        (3, 5, 1, 2, 0.166667),
    ],
)
def test_the_known_values(mine, theirs, lead, left, value):
    values = solve(find_game("betting")).values[5 - left]
    assert values[lead, mine, theirs] == pytest.approx(value, abs=1e-6)
    assert values[-lead, theirs, mine] == pytest.approx(-value, abs=1e-6)


@pytest.mark.parametrize(
    ("spec", "exploitability"), [("table", 0), ("random", 0.877195), ("random-split", 0.554334)]
)
def test_the_known_exploitabilities(spec, exploitability):
    assert grade(load(spec, "betting")) == {
        "exploitability": pytest.approx(exploitability, abs=1e-6)
    }


def test_the_highest_win_rate_against_random_split():
    rate = best_response(find_game("betting"), load("random-split", "betting"), loss=0)
    assert rate == pytest.approx(0.632197, abs=1e-6)


def test_a_player_that_never_mixes_always_loses():
    assert grade_with_notes(Even(find_game("betting"))) == ({"exploitability": 1}, [])


@pytest.mark.parametrize(("spec", "error"), [("random", 0.02), ("table", 0.1)])
def test_a_player_that_can_only_be_sampled_gets_an_estimate(spec, error):
    player = load(spec, "betting")
    (metrics, (note,)), exact = (
        grade_with_notes(Sampled(player)),
        round(grade(player)["exploitability"], 9),
    )
    assert metrics["exploitability"] == pytest.approx(exact, abs=error)
    assert metrics["exploitability_low"] <= exact < metrics["exploitability_high"]
    assert metrics["exploitability_high"] < exact + 2.5 * error
    assert "is an estimate" in note


def test_a_users_player_with_its_own_generator_is_sampled(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import random\n"
        "def make(game):\n"
        "    generator = random.Random(1)\n"
        "    return lambda observation, mask, rng: generator.randrange(mask.sum())\n"
    )
    game = "betting:chips=4,matches=3"
    metrics, exact = grade(load(f"{tmp_path}/mine.py:make", game)), grade(load("random", game))
    assert metrics["exploitability_low"] < exact["exploitability"] < metrics["exploitability_high"]
    assert metrics["exploitability_high"] - metrics["exploitability_low"] < 0.06


def test_a_bet_of_chips_that_it_lacks_loses_the_game():
    class AllIn(Player):
        def choose(self, turns):
            return np.ones(len(turns), np.int64)

    assert grade(AllIn(find_game("betting:chips=1,matches=2"))) == {"exploitability": 1}


@pytest.mark.parametrize("spec", ["betting:chips=1,matches=1", "betting:chips=8,matches=3"])
def test_other_sizes_are_solved_too(spec):
    assert solve(find_game(spec)).value == 0
    assert grade(load("table", spec))["exploitability"] < 1e-6


def test_the_table_mixes_legal_bets():
    batch, table = batch_after("betting", copies=200), load("table", "betting")
    assert len(set(table.choose(turns_of(batch)))) > 1
    for _ in range(5):
        step_with(table, batch)
    assert {batch.ending(row) for row in range(200)} == {"last match"}


@pytest.mark.parametrize("spec", ["betting:chips=21", "betting:matches=10", "betting:chips=1000"])
def test_too_large_a_game_is_refused(spec):
    with pytest.raises(InputError, match=r"too large to solve.*20 chips and 9 matches"):
        load("table", spec)
    assert grade(load("random", spec)) == {}
