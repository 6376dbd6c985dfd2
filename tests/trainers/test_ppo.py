import contextlib

import numpy as np
import pytest
import ray
import torch
from ray.rllib.algorithms.algorithm import Algorithm

from sparring.envs.registry import find_game
from sparring.league.evaluation import evaluate
from sparring.league.matchmaking import Opponent
from sparring.players import load
from sparring.players.networks import NetworkPlayer
from sparring.players.snapshot import Snapshot
from sparring.trainers.ppo import SelfPlayPPO
from sparring.trainers.recipes import read_recipe, resolve
from support.runs import SHORT
from support.toys import Idle

FOREST = find_game("forest")


@pytest.fixture
def build(local_ray):
    with contextlib.ExitStack() as stack:

        def build(changes=SHORT, runners=0, game=FOREST):
            algorithm = SelfPlayPPO.build(game, resolve(read_recipe("forest") | changes), runners)
            stack.callback(algorithm.stop)
            return algorithm

        yield build


def same(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[k], other[k]) for k in one)


def runner_weights(algorithm):
    states = algorithm.env_runner_group.foreach_env_runner(
        lambda runner: runner.module["default_policy"].network.state_dict(), local_env_runner=False
    )
    return [{name: tensor.numpy() for name, tensor in state.items()} for state in states]


def test_self_play_really_learns_forest(build):
    algorithm = build({"ppo.batch_size": 4096, "ppo.minibatch_size": 512})
    assert isinstance(algorithm, Algorithm)
    while algorithm.steps < 600_000:
        algorithm.train()
    snapshot = Snapshot(FOREST, algorithm.config.settings.network, 0, 0, False, algorithm.weights())
    figures = evaluate(NetworkPlayer(FOREST, snapshot), games=1000)
    assert figures["optimal_move_rate"] > 0.7  # a uniform player has 0.32
    assert figures["win_rate_vs_random"] > 0.8


def test_samples_are_legal_and_carry_the_chances_that_they_were_drawn_with(build):
    algorithm = build()
    algorithm.lineup = [Opponent(0.5, None), Opponent(0.5, load("table", "forest"))]
    ((columns, totals),) = algorithm._sample()
    rows = np.arange(len(columns["actions"]))
    assert 1000 <= len(rows) < 1000 + 2 * 64
    assert columns["action_mask"][rows, columns["actions"]].all()
    inputs = (torch.from_numpy(columns[key]) for key in ("obs", "action_mask"))
    logits, _ = algorithm.get_module().network(*inputs)
    taken = logits.log_softmax(dim=1)[rows, columns["actions"]].detach()
    np.testing.assert_allclose(columns["action_logp"], taken, atol=1e-5)
    assert totals["returns"] < 0  # self-play sums to 0, and the table beats a new network


def test_a_truncated_game_is_not_mistaken_for_an_ended_one(build):
    algorithm = build(SHORT | {"ppo.gamma": 0.5, "ppo.learning_rate": 0.02}, game=Idle())
    for _ in range(40):
        algorithm.train()
    _, value = algorithm.get_module().network(torch.zeros(1, 2), torch.ones(1, 2, dtype=bool))
    assert value.item() == pytest.approx(2, abs=0.1)  # 1 + 1/2 + 1/4 + ..., not cut off at three


def test_weights_once_taken_do_not_change_with_training(build):
    algorithm = build()
    taken = algorithm.weights()
    copied = {name: array.copy() for name, array in taken.items()}
    algorithm.train()
    assert same(taken, copied)
    assert not same(taken, algorithm.weights())


def test_a_restored_learner_takes_exactly_the_same_next_step(build):
    original, restored = build(), build()
    for _ in range(3):
        original.train()
    restored.load_tensors(original.tensors())
    restored.steps = original.steps
    samples = original._sample()
    for algorithm in (original, restored):
        algorithm._sample = lambda: samples
        algorithm.train()
    assert any(name.endswith("exp_avg_sq") for name in restored.tensors())
    assert same(original.tensors(), restored.tensors())


def test_a_changed_learning_rate_survives_a_restore(build):
    original, restored = build(), build(SHORT | {"ppo.learning_rate": 1e-9})
    original.train()
    restored.load_tensors(original.tensors())
    restored.train()
    for name, array in original.weights().items():
        np.testing.assert_allclose(restored.weights()[name], array, atol=1e-6)


def test_remote_runners_hold_the_learners_weights_after_a_restore_and_a_restart(build):
    donor, algorithm = build(SHORT | {"seed": 5}), build(runners=2)
    algorithm.lineup = [Opponent(1.0, load("table", "forest"))]
    algorithm.load_tensors(donor.tensors())
    result = algorithm.train()
    assert 1000 <= result["steps"] < 1000 + 2 * 64
    assert result["train"]["episode_return"] < -0.5
    assert [same(held, donor.weights()) for held in runner_weights(algorithm)] == [True, True]
    (one, _), (other, _) = algorithm._sample()
    assert not np.array_equal(one["obs"][:200], other["obs"][:200])

    for actor in algorithm.env_runner_group._worker_manager.actors().values():
        ray.kill(actor, no_restart=False)
    for _ in range(10):
        weights = algorithm.weights()
        result = algorithm.train()
    assert result["train"]["episode_return"] < -0.5
    assert [same(held, weights) for held in runner_weights(algorithm)] == [True, True]
