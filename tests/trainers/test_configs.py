"""The shipped configs, phases, and what runs on each kind of game report."""

import pytest

from sparring.envs.registry import GAMES
from sparring.league.store import Store
from sparring.players import load
from sparring.players.runs import RunIndex
from sparring.trainers import train
from sparring.trainers.checkpoint import Checkpoint
from sparring.trainers.gradients import GradientDescent
from sparring.trainers.phases import Clock, Spent
from sparring.trainers.recipes import read_recipe, resolve, shipped
from support.runs import SHORT, metrics

BRIEF = {
    "steps": 1,
    "workers": 0,
    "games_per_runner": 16,
    "rating.games": 2,
    "ppo.batch_size": 200,
    "ppo.minibatch_size": 100,
    "alphazero.batch_size": 200,
    "afterstate.batch_size": 500,
    "nnue.batch_size": 200,
    "nnue.nodes": 20,
    "dqn.batch_size": 200,
    "dqn.warmup_steps": 0,
}
RECIPES = [
    (config, game)
    for config in shipped()
    for game in ([None] if "game" in read_recipe(config) else GAMES)
]


@pytest.mark.parametrize(("config", "game"), RECIPES)
def test_every_shipped_config_trains(config, game, trained, home):
    result = train(config, BRIEF | ({"game": game} if game else {}), home=home)
    assert (result.run_id, result.snapshots, result.interrupted) == (config, 2, False)
    spec = RunIndex.read(home / config).game
    before, after = (load(name, spec, home=home) for name in (f"{config}@0", config))
    assert after.spec == f"{config}@{result.steps}"
    assert before.checksum != after.checksum


def test_a_single_player_run_is_rated_by_its_scores(trained, home):
    seen = []
    changes = SHORT | {"rating.games": 4}
    result = train("tetris-ppo", changes, home=home, on_progress=seen.append)
    logged = metrics(result)
    assert (result.elo, seen[-1].elo) == (None, None)
    assert logged["league/mean_score"] == logged["eval/episode_return"] == result.mean_score
    assert logged["eval/win_rate_vs_dellacherie"] == 0
    assert {"eval/episode_length", "eval/mean_lines", "train/episode_return"} <= logged.keys()
    assert 'id="score-curve"' in result.report.read_text()
    with Store(home / "tetris-ppo") as store:
        assert store.scores().shape == (2 + result.snapshots, 4)


def test_training_without_masks_logs_invalid_moves_and_is_rated_with_them(trained, home):
    result = train("chess-shaped", BRIEF, home=home)
    assert 0.8 < metrics(result)["train/invalid_move_rate"] < 1
    assert metrics(result)["eval/episode_length"] <= 512  # so no attempt was wasted


def test_phases_follow_each_other_and_a_resume_keeps_its_place(trained, home, monkeypatch):
    played, sample = [], GradientDescent._sample

    def spy(algorithm):
        names = {opponent.player and opponent.player.name for opponent in algorithm.lineup}
        played.append((algorithm.game.random_starts, names))
        return sample(algorithm)

    monkeypatch.setattr(GradientDescent, "_sample", spy)
    phases = [
        {"steps": 1500, "options": {"random_starts": 0.5}, "play_against_latest_model_ratio": 1},
        {"games": 700, "baselines": {"random-split": 1}},
    ]
    train("betting-dqn", SHORT | {"phases": phases, "steps": 2500}, home=home)
    result = train("betting-dqn", {"steps": None}, resume=True, home=home)
    count = sum(starts == 0.5 for starts, _ in played)
    assert played == [(0.5, {None})] * count + [(0, {"random-split"})] * (len(played) - count)

    began = Checkpoint.read(home / "betting-dqn").clock.phase_began
    assert 1500 <= began.steps < 2200
    assert 700 <= result.games - began.games < 900
    assert began.steps in RunIndex.read(home / "betting-dqn").steps
    assert RunIndex.read(home / "betting-dqn").game == "betting"
    assert "eval/win_rate_vs_random-split" in metrics(result)
    assert 'id="opening-mix"' in result.report.read_text()


def test_progress_goes_by_the_runs_limits_or_else_by_its_phases():
    values, clock = {"game": "forest", "phases": [{"games": 10}, {"time": 8, "steps": 90}]}, Clock()
    for spent, progress in (
        (Spent(50, 5, 1), 0.25),
        (Spent(99, 12, 2), 0.5),
        (Spent(100, 13, 6), 0.75),
    ):
        clock.advance(spent, resolve(values))
        assert clock.progress(resolve(values)) == progress
    assert clock.progress(resolve(values | {"steps": 1000})) == 0.1


@pytest.mark.parametrize(("config", "game"), RECIPES)
def test_every_shipped_config_is_valid_as_it_stands(config, game):
    settings = resolve(read_recipe(config) | ({"game": game} if game else {}))
    assert settings.time or settings.steps or not settings.phases[-1].is_endless
