"""Tests of the learner on a GPU, whose snapshots and checkpoints must load without one."""

import pytest
import torch

from sparring.players import load
from sparring.trainers import train
from sparring.trainers.run.checkpoint import Checkpoint
from support.runs import SHORT, SHORT_ALPHAZERO, SHORT_DQN

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no GPU")

TETRIS = {"steps": 12_000, "workers": 0, "afterstate.batch_size": 1_000, "rating.games": 20}
RUNS = {
    "ppo": ("forest", SHORT),
    "exploiters": ("betting-league", SHORT),
    "residual": ("chess", SHORT | {"steps": 3_000}),
    "dqn": ("2048-dqn", SHORT_DQN),
    "alphazero": ("forest-alphazero", SHORT_ALPHAZERO),
    "afterstate": ("tetris", TETRIS),
    "soap": ("tetris-large", TETRIS),
    "nnue": ("chess-nnue", {"steps": 4_000, "workers": 0, "nnue.nodes": 50, "rating.games": 2}),
    "remote runner": ("forest", SHORT | {"workers": 1}),
    "runner on the GPU": ("forest", SHORT | {"gpus_per_runner": 1, "bf16": True}),
    "runners that share it": (
        "forest-alphazero",
        SHORT_ALPHAZERO | {"workers": 2, "gpus_per_runner": 0.5},
    ),
    "remote learner": ("forest", SHORT | {"num_learners": 1}),
}


@pytest.mark.parametrize(
    ("device", "device_type"), [("auto", "cuda"), ("cuda", "cuda"), ("cpu", "cpu")]
)
def test_the_weights_are_where_the_setting_says(device, device_type, build):
    algorithm = build(device=device)
    algorithm.train()
    assert algorithm.learner_group._learner.network.value_scale.device.type == device_type


@pytest.mark.parametrize("name", RUNS)
def test_a_run_moves_between_the_gpu_and_the_processor(name, local_ray, tmp_path):
    (config, changes), checksums = RUNS[name], set()
    for turn, device in enumerate(("cuda", "cpu", "cuda"), 1):
        overrides = changes | {"device": device, "steps": turn * changes["steps"]}
        train(config, overrides, resume=turn > 1, home=tmp_path)
        game = Checkpoint.read(tmp_path / config).settings["game"]
        checksums.add(load(config, game, home=tmp_path).checksum)
    assert len(checksums) == 3


def test_it_learns_there(local_ray, tmp_path):
    result = train("forest", {"device": "cuda", "steps": 1_000_000, "workers": 0}, home=tmp_path)
    assert result.measures["optimal_move_rate"] > 0.6  # `random` has 0.32
