import numpy as np
import pytest

from sparring.envs import InputError
from sparring.envs.registry import find_game
from sparring.players import load
from sparring.players.player import Player
from sparring.players.solved import grade, solve
from sparring.players.solved.betting import best_response
from support.positions import after, step_with, turns_of


class Even(Player):
    """Bets 2 in every match."""

    def choose(self, turns):
        return turns.observations[:, 0].clip(max=2).astype(np.int64)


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
    assert grade(Even(find_game("betting"))) == {"exploitability": 1}


@pytest.mark.parametrize("spec", ["betting:chips=1,matches=1", "betting:chips=8,matches=3"])
def test_other_sizes_are_solved_too(spec):
    assert solve(find_game(spec)).value == 0
    assert grade(load("table", spec))["exploitability"] < 1e-6


def test_the_table_mixes_legal_bets():
    batch, table = after("betting", copies=200), load("table", "betting")
    assert len(set(table.choose(turns_of(batch)))) > 1
    for _ in range(5):
        step_with(table, batch)
    assert {batch.ending(row) for row in range(200)} == {"last match"}


@pytest.mark.parametrize("spec", ["betting:chips=21", "betting:matches=10", "betting:chips=1000"])
def test_too_large_a_game_is_refused(spec):
    with pytest.raises(InputError, match=r"too large to solve.*20 chips and 9 matches"):
        load("table", spec)
    assert grade(load("random", spec)) == {}
