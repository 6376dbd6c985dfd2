"""Tests of AlphaZero: what it learns, its replay buffer, resuming, and what it refuses."""

from collections import Counter

import numpy as np
import pytest
from ray.rllib.core.columns import Columns

from sparring.envs import InputError
from sparring.envs.registry import find_game
from sparring.league.evaluation import evaluate
from sparring.league.pool.matchmaking import Opponent
from sparring.players import load
from sparring.players import solvers as solved
from sparring.trainers import train
from sparring.trainers.rollout.games import RandomOpenings, TrainingGames
from sparring.trainers.run.checkpoint import read_replay
from sparring.trainers.self_play.league import League
from support.positions import turns_of
from support.runs import SHORT_ALPHAZERO, SHORT_DQN, metrics, trained_player
from support.toys import GAMBLE

QUICK = SHORT_ALPHAZERO | {"network.hidden": [64, 64], "games_per_runner": 256}


@pytest.fixture
def learned(build, monkeypatch):
    """Return a function that trains a player with the solver disabled, so that it cannot help."""

    def learned(changes, game, steps):
        algorithm = build(QUICK | changes, game=game, steps=steps)
        assert algorithm.league.pool.steps == [0]  # which the table has graded
        with monkeypatch.context() as patch:
            patch.setattr(solved, "solver", None)
            patch.setattr(League, "_rate", lambda *_: None)
            return trained_player(algorithm)

    return learned


def test_it_really_learns_forest(learned):
    player = learned({"alphazero.learning_rate": 0.004}, "forest", 100_000)
    assert solved.grade(player)["optimal_move_rate"] > 0.75  # a uniform player has 0.32


def test_it_really_learns_to_mix_its_bets(learned):
    changes = {"network.one_hot": True, "alphazero.epsilon": 0.4, "alphazero.td_lambda": 0}
    player = learned(changes | {"alphazero.value_weight": 10}, "betting:chips=4,matches=3", 60_000)
    assert solved.grade(player)["exploitability"] < 0.1


def test_a_single_player_learns_to_take_a_good_gamble(learned):
    player = learned({"alphazero.random_openings": 0, "alphazero.simulations": 64}, GAMBLE, 20_000)
    assert evaluate(player, games=2000)["mean_score"] == pytest.approx(38 / 6, abs=0.3)


def test_no_step_is_learned_from_more_often_or_later_than_allowed(build, monkeypatch):
    algorithm, uses, played = build(SHORT_ALPHAZERO | {"alphazero.augment": False}), Counter(), 0

    def update(batch, _):
        assert played - batch[Columns.OBS].min() <= 5_000
        uses.update(batch[Columns.OBS].tolist())
        return {}

    monkeypatch.setattr(algorithm, "update", update)
    for fresh in np.random.default_rng(0).integers(500, 800, 30):
        played += fresh
        steps = {Columns.OBS: np.arange(played - fresh, played)}
        monkeypatch.setattr(algorithm, "sample", lambda _, steps=steps: steps)
        logged = algorithm.train_policy(algorithm.league.main_request())
    assert max(uses.values()) == min(uses[step] for step in range(played - 5_000)) == 4
    assert (logged["replay_size"], logged["replay_reuse"]) == (5_000, 4)


def test_random_openings_are_many_and_never_end_a_game():
    games = TrainingGames(
        find_game("forest"), 2_000, 0, [Opponent(1.0, None)], RandomOpenings(0.75, 15)
    )
    assert not games.batch.over.any()
    assert (games.batch.steps == 0).mean() == pytest.approx(0.25, abs=0.03)
    assert set(games.batch.steps) == set(range(16))


@pytest.mark.slow
def test_a_run_resumes_with_its_replay_and_its_snapshots_search(trained, home):
    changes = SHORT_ALPHAZERO | {"steps": 2_000, "workers": 1}
    first = train("forest-alphazero", changes, run_id="zero", home=home)
    later = train(
        "forest-alphazero", ["steps=3000", "workers=0"], run_id="zero", resume=True, home=home
    )
    assert first.steps < later.steps == len(read_replay(home / "zero")[Columns.OBS])
    assert {"train/replay_age", "train/replay_reuse", "train/search_kl"} <= metrics(later).keys()
    alone, searching = (load(f"zero,sims={sims}", "forest", home=home) for sims in (0, 50))
    scores = [evaluate(player, games=200)["score_vs_random"] for player in (alone, searching)]
    assert scores[1] > max(scores[0], 0.9)


def test_a_snapshot_without_values_cannot_search(trained, home):
    train("forest", SHORT_DQN | {"steps": 1, "dqn.dueling": False}, home=home)
    with pytest.raises(InputError, match="no values to search with"):
        load("forest,sims=8", "forest", home=home)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"game": "openspiel:goofspiel"}, "moves at once"),
        ({"mask_actions": False}, "leave mask_actions on"),
        ({"exploiters.main": 0.1}, "use PPO"),
        ({"alphazero.capacity": 10**9}, "Lower alphazero.capacity"),
    ],
)
def test_what_it_cannot_do_is_refused(change, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train("alphazero", {"game": "forest"} | change, home=tmp_path)


def test_a_runner_forgets_its_evaluations_when_the_weights_change(build):
    algorithm = build(SHORT_ALPHAZERO)
    runner, turns = algorithm.env_runner, turns_of(find_game("forest").batch(np.arange(1)))
    values = []
    for _ in range(2):
        algorithm.train()
        values.append(runner._evaluate(turns.observations, turns.legal)[1])
        assert values[-1] == pytest.approx(runner.evaluator(turns.observations, turns.legal)[1])
    assert values[0] != values[1]
