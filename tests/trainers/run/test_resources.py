"""Tests of the default number of workers, of their GPUs, and of the line about the bottleneck."""

import pytest

from sparring.envs import InputError
from sparring.infra.errors import ServiceError
from sparring.trainers import train
from sparring.trainers.config.files import read_config
from sparring.trainers.config.plan import Plan
from sparring.trainers.config.schema import resolve
from sparring.trainers.run import resources
from sparring.trainers.run.bottleneck import Shares, describe

CARTPOLE = {"game": "gymnasium:CartPole-v1"}


@pytest.mark.parametrize(
    ("config", "changes", "here", "elsewhere", "expected"),
    [
        ("chess-nnue", {}, 1, [], 0),
        ("chess-nnue", {}, 2, [], 2),
        ("chess-nnue", {}, 16, [], 12),
        ("chess-nnue", {}, 128, [], 32),  # by memory
        ("chess-nnue", {}, 0, [25] * 4, 100),
        ("chess-nnue", {"steps": 9}, 0, [25] * 4, 64),  # a step in each game makes a batch
        ("chess-nnue", {"num_learners": 2}, 0, [4, 4], 6),
        ("forest-alphazero", {}, 2, [], 2),
        ("dqn", CARTPOLE, 8, [], 6),
        ("dqn", CARTPOLE | {"steps": 9}, 8, [], 2),
        ("forest", {}, 2, [], 0),
        ("forest", {}, 0, [3, 3], 6),
        ("forest", {}, 0, [64], 8),  # trajectories of four steps
        ("forest", {"steps": 9}, 0, [3, 3], 2),
        ("2048-small", {}, 8, [64], 8),  # tables stay on the driver's node
    ],
)
def test_the_default_workers_use_the_cores_that_pay(
    config, changes, here, elsewhere, expected, monkeypatch
):
    plan = Plan.of(resolve(read_config(config) | changes), None, {})
    monkeypatch.setattr(resources, "total_memory", lambda: 32 * 10**9)
    assert resources.default_runners(plan, here, elsewhere) == expected


@pytest.mark.parametrize(
    ("free", "changes", "expected"),
    [
        ({"CPU": 9}, {}, 9),
        ({"CPU": 9, "GPU": 2}, {"gpus_per_runner": 0.4}, 4),
        ({"CPU": 9, "GPU": 1.5}, {"gpus_per_runner": 0.25}, 6),
        ({"CPU": 3, "GPU": 2}, {"gpus_per_runner": 0.1}, 3),
    ],
)
def test_runners_fit_the_free_cores_and_gpus(free, changes, expected, monkeypatch):
    monkeypatch.setattr("ray.available_resources", lambda: free)
    assert resources.free_runners(resolve({"game": "forest"} | changes)) == expected


@pytest.mark.parametrize(
    ("config", "changes", "error", "message"),
    [
        ("forest", {"workers": 0}, ServiceError, "torch finds no GPU"),
        (
            "forest",
            {"workers": 2},
            ServiceError,
            "2 workers would take 1 GPU, and the cluster has 0",
        ),
        ("chess-nnue", {}, InputError, "searches on the CPU"),
        ("2048-small", {}, InputError, "looked up on the CPU"),
    ],
)
def test_a_gpu_that_runners_cannot_have_is_refused(
    local_ray, tmp_path, monkeypatch, config, changes, error, message
):
    monkeypatch.setattr(resources, "_has_cuda", lambda: False)
    monkeypatch.setattr("ray.cluster_resources", lambda: {"CPU": 2})
    with pytest.raises(error, match=message):
        train(config, changes | {"gpus_per_runner": 0.5}, home=tmp_path)


@pytest.mark.parametrize(
    ("changes", "runners", "shares", "expected"),
    [
        ({}, 0, (0.3, 0.6, None), "Learning takes 60% of the time: lower ppo.epochs, raise"),
        ({"ppo.epochs": 1}, 0, (0.3, 0.6, None), "time: raise ppo.minibatch_size, or learn on a"),
        ({}, 0, (0.7, 0.2, None), "Playing takes 70% of the time, in the driver: raise --workers"),
        ({}, 0, (0.2, 0.2, None), "Rating and saving take 60% of the time: lower rating.time_"),
        ({}, 2, (0.9, 0.1, 0.1), "waits for 90% of the time: raise --workers"),
        ({}, 8, (0.9, 0.1, 0.1), "raise ppo.batch_size or lower games_per_runner"),
        ({"steps": 9}, 2, (0.9, 0.1, 0.6), "wait for 60% of their time: set synchronous=false"),
        ({"algorithm": "dqn"}, 2, (0.05, 0.9, 0.5), "Learning takes 90% of the time: lower dqn.re"),
        ({"steps": 9}, 1, (0.7, 0.3, 0.3), "Playing is the limit"),
        ({"algorithm": "dqn"}, 2, (0.9, 0.1, 0.5), "50% of their time: raise dqn.batch_size"),
        ({"algorithm": "dqn"}, 2, (0.3, 0.7, 0.01), "Playing is the limit"),
    ],
)
def test_the_bottleneck_is_named_with_its_setting(changes, runners, shares, expected):
    assert expected in describe(
        resolve({"game": "forest", "time": 9} | changes), runners, Shares(*shares)
    )


def test_a_run_reports_its_bottleneck(trained):
    assert "% of the time" in trained.bottleneck
