"""Training and search with several players, teams, hidden information and a history."""

import html
import re
from collections import Counter

import numpy as np
import pytest

from sparring.envs import InputError, make
from sparring.envs.registry import find_game
from sparring.league.evaluation import evaluate
from sparring.league.pool.matchmaking import Opponent
from sparring.league.report import write_comparison
from sparring.league.store.database import Store
from sparring.players import load
from sparring.players.search import SearchConfig, search
from sparring.players.snapshots.runs import RunIndex
from sparring.trainers import train
from sparring.trainers.rollout.games import LEARNER, TrainingGames
from support import payoff_games
from support.positions import batch_after, turns_of
from support.runs import SHORT, SHORT_ALPHAZERO, SHORT_DQN, metrics

FILE, KUHN = payoff_games.__file__, "openspiel:kuhn_poker"
QUICK = {"ppo.learning_rate": 0.01, "dqn.learning_rate": 0.01, "dqn.gamma": 1}


def always(action, game):
    return load(f"{FILE}:constant,action={action},name={action}", game)


@pytest.mark.parametrize("settings", [SHORT, SHORT_DQN], ids=["ppo", "dqn"])
def test_four_players_learn_to_stay_in_the_game(settings, home):
    result = train("ppo", settings | QUICK | {"game": f"{FILE}:Ladder,agents=4"}, home=home)
    assert (result.mean_return, result.elo > 200) == (4, True)
    assert metrics(result)["league/mean_return"] == 4
    assert "Mean return over training" in result.report.read_text()


def test_each_other_seat_is_drawn_from_the_line_up():
    game = find_game(f"{FILE}:Three")
    lineup = [Opponent(0.5, None), Opponent(0.25, always(0, game)), Opponent(0.25, always(1, game))]
    seated = TrainingGames(game, 4_000, 0, lineup)._seated
    learners = Counter((seated == LEARNER).sum(axis=1).tolist())
    assert [learners[n] / 4_000 for n in range(4)] == pytest.approx([0, 0.25, 0.5, 0.25], abs=0.03)
    assert np.mean(seated == LEARNER, axis=0) == pytest.approx([2 / 3] * 3, abs=0.03)
    assert any(len(set(table)) == 3 for table in seated.tolist())


def test_matchmaking_scores_go_by_returns_and_not_by_wins():
    """Gambling loses two games in three from the first seat, and yet earns more."""
    game = find_game(f"{FILE}:Stakes")
    games = TrainingGames(game, 3_000, 0, [Opponent(1.0, always(0, game))])
    for _ in range(2):
        turns, actions = games.opponents_act()
        actions[turns.rows, turns.seats] = 1
        games.step(actions)
    games.restart(np.arange(3_000))
    points, count = games.take_stats().scores["0"]
    assert points / count == pytest.approx(0.5 + (7 / 3 - 1) / (11 / 3 + 1) / 2, abs=0.03)


def test_each_seat_searches_for_its_own_return():
    game = find_game(f"{FILE}:Three")
    for path, best in (([], 1), ([1], 1), ([1, 1], 0), ([0], 0)):
        assert load("mcts:3000", game).choose(turns_of(batch_after(game, path))).tolist() == [best]


def test_a_guided_search_takes_each_seats_value_from_its_own_turn():
    """In Kuhn poker for three, a made-up network tells the first seat that a check is worth 5."""

    def evaluate_(observations, legal):
        is_first, has_checked = observations[:, 0] == 1, observations[:, 7] == 1
        logits = np.zeros(legal.shape, np.float32)
        logits[~is_first, 1] = 20  # the others bet or call, so a check brings it another turn
        return logits, np.where(is_first, 5 * has_checked, 100).astype(np.float32)

    turns = turns_of(batch_after(f"{KUHN},players=3", copies=8))
    output = search(turns, evaluate_, SearchConfig(2, max_num_considered_actions=2))
    assert output.action_indices.tolist() == [0] * 8
    assert output.values == pytest.approx(5, abs=0.5)  # a bet, which it avoids, earns less


def test_alphazero_learns_a_compiled_game_for_three(home):
    settings = SHORT_ALPHAZERO | {"game": f"{FILE}:Three", "alphazero.learning_rate": 0.01}
    train("alphazero", settings | {"steps": 20_000}, home=home)
    player = load("alphazero", f"{FILE}:Three", home=home)
    paths = [], [1], [1, 1]
    assert [player.choose(turns_of(batch_after(player.game, p)))[0] for p in paths] == [1, 1, 0]


def test_alphazero_learns_one_of_openspiels_board_games(home):
    game = "openspiel:mnk,m=4,n=4,k=3"
    train("alphazero", SHORT_ALPHAZERO | {"game": game, "alphazero.learning_rate": 0.01}, home=home)
    alone, searching = (
        evaluate(load(p, game, home=home), 200) for p in ("alphazero", "alphazero,sims=32")
    )
    assert alone["score_vs_random"] > 0.7
    assert searching["score_vs_random"] > 0.9
    with pytest.raises(InputError, match="hidden information"):
        train("alphazero", {"game": KUHN}, run_id="poker", home=home)


def test_kuhn_poker_nears_its_equilibrium_and_best_goes_by_nash_conv(home):
    settings = {
        "steps": 400_000,
        "workers": 0,
        "self_play.save_steps": 100_000,
        "rating.time_share": 1,
    }
    settings |= {"ppo.batch_size": 4_096, "ppo.minibatch_size": 512}
    first, second = (train("kuhn", settings, run_id=f"kuhn{n}", seed=n, home=home) for n in (0, 1))
    assert re.search(r"Its mean return changed by \S+ a game \(95%", first.verdict)
    with Store(home / "kuhn0") as store:
        values = store.measures("nash_conv")
        curve = {step: values[entrant.id] for step, entrant in store.snapshots().items()}
    assert metrics(first)["league/nash_conv"] == first.measures["nash_conv"]
    assert (curve[0], first.measures["nash_conv"] < 0.15) == (
        pytest.approx(11 / 12, abs=0.02),
        True,
    )
    assert RunIndex.read(home / "kuhn0").best == min(curve, key=curve.get)
    assert [load(spec, KUHN, home=home).sample for spec in ("kuhn0", "kuhn0,sample=false")] == [
        1,
        0,
    ]
    with pytest.raises(InputError, match="measured against random"):
        train("kuhn", {"rating.anchors": ["table"]}, run_id="kuhn0", resume=True, time=1, home=home)
    assert first.return_high > first.mean_return > 0
    with Store(home / "kuhn0") as one, Store(second.report.parent) as other:
        page = html.unescape(write_comparison([one, other], home).read_text())
    assert ("Mean return over training" in page, "NashConv" in page) == (True, True)


@pytest.mark.parametrize("rank_by", [None, "elo"])
def test_without_an_exact_measure_best_goes_by_returns_or_by_wins(rank_by, home):
    settings = SHORT | QUICK | {"game": f"{FILE}:Stakes", "sample": True, "rating.games": 600}
    result = train("ppo", settings | {"rating.rank_by": rank_by}, home=home)
    assert result.return_low > 0
    assert (RunIndex.read(home / "ppo").best == 0) == (rank_by == "elo")


def test_a_team_learns_and_is_scored_as_one(home):
    game = f"{FILE}:Offers,agents=3,team=true"
    result = train("ppo", SHORT | QUICK | {"game": game, "self_play.baselines": {}}, home=home)
    assert (result.mean_score, result.elo) == (2, None)


def test_a_history_lets_a_policy_remember(home):
    game = f"{FILE}:Recall,sparring_history=2"
    env = make(game)
    seen, _ = env.reset(seed=0)
    cue = seen[:3].tolist()
    assert seen[3:].tolist() == [0] * 10
    env.step(1)
    assert env.step(0)[0].tolist() == [0, 0, 1, *(0, 0, 1, 1, 0), *cue, 0, 1]
    assert env.reset()[0][3:].tolist() == [0] * 10

    assert train("ppo", SHORT | QUICK | {"game": game, "steps": 30_000}, home=home).mean_score == 1
    player = load("ppo", game, home=home)
    assert [env.step(player.act(env))[1] for _ in range(3)] == [0, 0, 1]
    with pytest.raises(InputError, match="history is kept only by make"):
        player.act(payoff_games.Recall(), observation=0)
