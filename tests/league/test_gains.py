"""What an attacker gains, in games whose best responses are known."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from sparring.envs.registry import find_game
from sparring.league.exploitation.gains import Gains
from sparring.league.exploitation.measurement import measure
from sparring.league.exploitation.result import Exploitation
from sparring.league.matches.scheduler import Scheduler
from sparring.league.ratings.scale import Strength
from sparring.players import load
from support import payoff_games
from support.leagues import record

GAMES = payoff_games.__file__


def measured(game, attackers, target, games=2_000):
    """Measure these players as if they were a run's snapshots, of steps 0, 1 and so on."""
    players = [load(spec, game) for spec in attackers]
    pool = SimpleNamespace(
        main_steps=list(range(len(players))),
        player=players.__getitem__,
        rating_games=SimpleNamespace(seed=0),
    )
    return measure(pool, load(target, game), Scheduler(100), games, 0)


def constant(action):
    return f"{GAMES}:constant,action={action}"


def test_the_gain_in_a_zero_sum_game_is_the_mean_return_over_the_seats():
    pytest.importorskip("pyspiel")
    found = measured("openspiel:kuhn_poker", ["table"], constant(1), 20_000)
    assert found.gain.low < 1 / 9 < found.gain.high < found.gain.low + 0.04
    assert (found.games, found.found) == (20_000, True)


def test_in_a_general_sum_game_the_targets_own_return_is_taken_off():
    found = measured(f"{GAMES}:Three", [constant(1)], constant(0), 300)
    # All zeros pay 9, 0 and 0. A lone 1 pays its seat 2, 0 or 1.
    assert [gain.value for gain in found.by_seat] == [2 - 9, 0, 1]
    assert (found.gain.value, found.found) == (-2, False)
    assert (found.wins, found.distinct_wins, found.lines[0].moves) == (100, 1, [0, 0, 1])


def test_a_single_player_gains_what_it_scores_more_on_the_same_seeds():
    same = measured("tetris", ["random"], "random", 50)
    assert (same.gain.value, same.wins, same.found) == (0, 0, False)
    assert "which proves nothing" in next(same.verdict())
    assert measured("2048", ["mcts:8"], "random", 40).found


def test_an_earlier_snapshot_attacks_only_if_it_is_clearly_better():
    assert measured("forest", ["random", "table", "random"], "random").attacker_step == 1
    found = measured("forest", ["random", "table", "table"], "random")
    assert (found.attacker_step, [step for step, _ in found.curve]) == (2, [0, 1, 2])


def test_perfect_play_never_loses_since_games_have_no_random_opening():
    found = measured("forest", ["mcts:50"], "table", 200)
    assert (found.wins, found.lines, found.found) == (0, [], False)


def test_games_that_the_target_forfeits_are_said_to_be():
    found = measured("forest", ["random"], f"{GAMES}:now_and_then", 200)
    assert "won by a forfeit" in " ".join(found.notes)


@pytest.mark.parametrize(("rounds", "rate"), [(5, 0.8), (10, 0.95), (200, 0.6), (200, 0.99)])
def test_the_interval_seldom_lies_above_the_truth(rounds, rate):
    rng, game, above = np.random.default_rng(0), find_game("forest"), 0
    for _ in range(300):
        gains, results = Gains(game), np.where(rng.random(2 * rounds) < rate, 1, -1).tolist()
        gains.add(record(n, -result if n % 2 else result, "") for n, result in enumerate(results))
        above += gains.mean().low > 2 * rate - 1
    assert above <= 0.04 * 300


def test_luck_is_not_called_a_weakness():
    lucky = replace(measured("forest", ["table"], "random", 20), gain=Strength(0.1, 0.02, 0.18))
    assert not lucky.found
    assert replace(lucky, gain=Strength(0.1, 0.05, 0.15)).found
    proven = replace(lucky, gain=Strength(0.1, 0.05, 0.15), exploitability=0.0)
    assert not proven.found
    assert list(proven.verdict())[-1] == "The attacker was lucky to gain more than that."


def test_with_no_time_only_a_few_games_are_played():
    assert 20 <= measured("forest", ["random"], "random", None).games <= 40


def test_a_result_is_read_as_it_was_written(tmp_path):
    found = measured("forest", ["table"], "random", 20)
    found.write(tmp_path)
    assert Exploitation.read(tmp_path) == found
