"""Tests of the shipped configs, of phases, and of the metrics that each kind of game reports."""

import pytest
import torch

from sparring.envs.registry import GAMES
from sparring.league.store.database import Store
from sparring.players import load
from sparring.players.snapshots.network_player import load_evaluator
from sparring.players.snapshots.runs import RunIndex, snapshot_path
from sparring.players.snapshots.snapshot import Snapshot
from sparring.trainers import train
from sparring.trainers.algorithms.gradient_descent import GradientDescentAlgorithm
from sparring.trainers.config.files import read_config, shipped
from sparring.trainers.config.schema import resolve
from sparring.trainers.learning.adam import Adam
from sparring.trainers.run.checkpoint import Checkpoint
from sparring.trainers.self_play.clock import Clock, Spent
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
CONFIGS_AND_GAMES = [
    (config, game)
    for config in shipped()
    for game in ([None] if "game" in read_config(config) else GAMES)
]


def has_learned(result):
    """Return whether every parameter has changed. Some change by scaling or weight decay alone."""
    first, last = (Snapshot.read(snapshot_path(result.report.parent, s)) for s in (0, result.steps))
    if last.architecture.kind == "tuples":
        return first.weights["values"].tobytes() != last.weights["values"].tobytes()
    before, after = (load_evaluator(s.game, s).network.parameters() for s in (first, last))
    return not any(map(torch.equal, before, after))


@pytest.mark.slow
@pytest.mark.parametrize(("config", "game"), CONFIGS_AND_GAMES)
def test_every_shipped_config_trains(config, game, trained, home):
    result = train(config, BRIEF | ({"game": game} if game else {}), home=home)
    assert (result.run_id, result.snapshots, result.interrupted) == (config, 2, False)
    spec = RunIndex.read(home / config).game
    assert load(config, spec, home=home).spec == f"{config}@{result.steps}"
    assert has_learned(result)


@pytest.mark.parametrize("config", ["2048-ppo", "2048-dqn", "chess-nnue", "2048"])
def test_a_learner_that_does_nothing_is_noticed(config, trained, home, monkeypatch):
    monkeypatch.setattr(Adam, "step", lambda *_: None)
    assert not has_learned(train(config, BRIEF | {"afterstate.step_size": 0}, home=home))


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
    played, sample = [], GradientDescentAlgorithm.sample

    def spy(algorithm, request):
        names = {opponent.player and opponent.player.name for opponent in request.lineup}
        played.append((request.game.random_starts, names))
        return sample(algorithm, request)

    monkeypatch.setattr(GradientDescentAlgorithm, "sample", spy)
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


@pytest.mark.parametrize(("config", "game"), CONFIGS_AND_GAMES)
def test_every_shipped_config_is_valid_as_it_stands(config, game):
    settings = resolve(read_config(config) | ({"game": game} if game else {}))
    assert settings.time or settings.steps or not settings.phases[-1].is_endless
