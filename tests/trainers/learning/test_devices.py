"""Tests of the device logic on torch's `meta` device, which stands in for a GPU.

A `meta` tensor has no data. So an operation fails if it mixes devices, or reads a value back.
"""

import contextlib

import numpy as np
import pytest
import torch
from ray.rllib.core.learner.torch import torch_learner

from sparring.players import load
from sparring.players.networks.evaluator import Evaluator
from sparring.trainers.learning import learner as learners
from sparring.trainers.rollout import env_runner
from sparring.trainers.rollout.env_runner import REQUEST
from support.runs import SHORT, SHORT_ALPHAZERO, SHORT_DQN

META = torch.device("meta")
RUNS = {
    "ppo": ("forest", SHORT | {"ppo.magnet": 0.1}),
    "residual": ("chess", {"ppo.batch_size": 64, "ppo.minibatch_size": 32, "games_per_runner": 8}),
    "dqn": ("forest", SHORT_DQN),
    "alphazero": ("forest", SHORT_ALPHAZERO),
    "afterstate": ("tetris", {"afterstate.batch_size": 500}),
    "nnue": ("chess-nnue", {"nnue.nodes": 10, "nnue.batch_size": 200, "games_per_runner": 4}),
}


@pytest.fixture
def autocasts(monkeypatch):
    """Record the devices of autocasts, since torch has none for `meta`."""
    devices = set()
    monkeypatch.setattr(torch, "autocast", lambda on, _: contextlib.nullcontext(devices.add(on)))
    for module in (learners, env_runner):
        monkeypatch.setattr(module, "has_bf16", lambda device: device == META)
    return devices


@pytest.mark.parametrize("name", RUNS)
def test_an_update_stays_on_the_device_until_its_metrics_are_read(
    name, build, monkeypatch, autocasts
):
    (config, changes), reads = RUNS[name], []
    on_cpu = build(changes, config=config)
    monkeypatch.setattr(torch_learner, "get_device", lambda *_: META)
    on_meta = build(changes, config=config, bf16=name != "nnue")
    monkeypatch.setattr(on_cpu, "update", on_meta.update)

    def tolist(tensor):
        reads.append(tensor.device)
        return [0.0] * len(tensor)

    monkeypatch.setattr(torch.Tensor, "tolist", tolist)
    metrics = on_cpu.train_policy(on_cpu.league.main_request())
    assert ("total_loss" in metrics, reads) == (True, [META])
    assert autocasts == ({"meta"} if name != "nnue" else set())


def test_a_runner_plays_its_policy_and_its_opponents_on_its_device(build, monkeypatch, autocasts):
    def forward(evaluator, observations, legal):
        outputs = on_device(evaluator, observations, legal)
        seen.add((id(evaluator), *(each.device for each in outputs)))
        return torch.from_numpy(np.where(legal >= 0, 0, -1e9)).float(), torch.zeros(len(legal))

    algorithm, on_device, seen = (
        build(bf16=True, baselines={"champion": 0.5}),
        Evaluator.forward,
        set(),
    )
    runner, request = algorithm.env_runner, algorithm.league.main_request()
    runner.device = META
    monkeypatch.setattr(Evaluator, "forward", forward)
    runner.set_state({REQUEST: request})
    assert len(runner.sample(num_timesteps=100)["obs"]) == 100
    assert [devices for _, *devices in seen] == [[META, META]] * 2
    assert autocasts == {"meta"}
    assert load("champion", "forest").network.device.type == "cpu"


def test_a_baseline_is_rated_on_the_cpu_in_float32_wherever_it_trains(build, autocasts):
    algorithm = build(bf16=True, baselines={"champion": 0.5})
    runner, league = algorithm.env_runner, algorithm.league
    runner.device = META
    runner.set_state({REQUEST: league.main_request()})
    step = league.pool.steps[-1]
    result = league.pool.rating_games.play(league.pool.rating_job(step))
    anchors = league.pool.rating_games.anchors
    assert "champion" in {anchors[match[1]].name for match in result.played}
    assert not autocasts
