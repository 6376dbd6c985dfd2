"""Tests of the rules, options and observations of the betting game."""

import numpy as np
import pytest

from sparring.envs import make


def played(bets, **options):
    """Play these pairs of bets, and return the result of the last step."""
    env = make("betting", **options)
    env.reset(seed=0)
    return [env.step(dict(zip(env.agents, pair, strict=True))) for pair in bets][-1]


@pytest.mark.parametrize(
    ("bets", "result"),
    [
        ([(3, 2), (0, 2), (4, 4), (2, 1), (1, 1)], 1),
        ([(10, 0), (0, 1), (0, 1), (0, 0), (0, 0)], -1),
        pytest.param([(9, 0), (0, 1), (0, 0), (0, 0), (0, 0)], 0, id="leftovers count for nothing"),
    ],
)
def test_more_matches_win(bets, result):
    _, rewards, terminations, _, _ = played(bets[:-1])
    assert not any([*rewards.values(), *terminations.values()])
    _, rewards, terminations, _, infos = played(bets)
    assert rewards == {"player_0": result, "player_1": -result}
    assert all(terminations.values())
    assert infos["player_1"] == {"ending": "last match", "result": -result}


def test_each_side_sees_itself_first_and_may_bet_what_it_has():
    first, second = played([(3, 2), (4, 4)])[0].values()
    assert first["observation"].tolist() == [3, 4, 1, 0, 2]
    assert second["observation"].tolist() == [4, 3, 0, 1, 2]
    assert np.flatnonzero(first["action_mask"]).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(("pair", "result"), [((9, 1), -1), ((1, 9), 1), ((9, 9), 0)])
def test_betting_too_much_loses(pair, result):
    _, rewards, _, _, infos = played([(5, 5), pair])
    assert list(rewards.values()) == [result, -result]
    assert infos["player_0"]["ending"] == "illegal move"


def test_the_size_is_an_option():
    observations, rewards, *_ = played([(30, 29)], chips=30, matches=1)
    assert (len(observations["player_0"]["action_mask"]), rewards["player_0"]) == (31, 1)


def test_one_bet_alone_is_refused():
    env = make("betting")
    env.reset()
    with pytest.raises(ValueError, match="for each of"):
        env.step({"player_0": 1})
