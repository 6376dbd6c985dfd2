"""Tests of the algorithms with a network: learning, sampling, and several runners or learners."""

import numpy as np
import pytest
import ray
import torch
from ray.rllib.algorithms.algorithm import Algorithm

from sparring.envs import InputError
from sparring.league.evaluation import evaluate
from sparring.trainers.config.schedule import Elapsed, value_at
from sparring.trainers.learning.learner import UpdateContext
from sparring.trainers.rllib import SelfPlayPPOConfig
from sparring.trainers.rollout.deadline import NO_DEADLINE
from support.runs import (
    SHORT,
    SHORT_DQN,
    learner_metrics,
    same_arrays,
    sample_batch,
    trained_player,
)
from support.toys import GAMBLE, IDLE

either_algorithm = pytest.mark.parametrize("short", [SHORT, SHORT_DQN], ids=["ppo", "dqn"])


def runner_weights(algorithm):
    states = algorithm.env_runner_group.foreach_env_runner(
        lambda runner: runner.module.network.state_dict(), local_env_runner=False
    )
    return [{name: tensor.numpy() for name, tensor in state.items()} for state in states]


def test_self_play_really_learns_forest(build):
    algorithm = build({"ppo.batch_size": 4096, "ppo.minibatch_size": 512}, steps=600_000)
    assert isinstance(algorithm, Algorithm)
    metrics = evaluate(trained_player(algorithm), games=1000)
    assert metrics["optimal_move_rate"] > 0.7  # a uniform player has 0.32
    assert metrics["win_rate_vs_random"] > 0.8


def test_dqn_really_learns_to_beat_a_fixed_opponent(build):
    changes = {"network.one_hot": True, "dqn.gamma": 1, "dqn.capacity": 50_000}
    algorithm = build(
        SHORT_DQN | changes, game="betting", baselines={"random-split": 1}, steps=60_000
    )
    metrics = evaluate(trained_player(algorithm), games=2000)
    assert metrics["win_rate_vs_random_split"] > 0.52  # random has 0.2, and the best 0.63


@either_algorithm
def test_a_single_player_learns_to_take_a_good_gamble(build, short):
    player = trained_player(build(short, game=GAMBLE, steps=30_000))
    assert evaluate(player, games=2000)["mean_score"] == pytest.approx(38 / 6, abs=0.3)


@pytest.mark.slow
@either_algorithm
def test_two_learners_take_the_steps_that_one_would_and_fail_together(build, short):
    """With one minibatch of all steps, learners differ only in how they normalise advantages."""
    whole = {f"{name}.minibatch_size": 1_000 for name in ("ppo", "dqn")} | {"dqn.reuse": 1}
    one, two = (build(short | whole | {"num_learners": count}) for count in (0, 2))
    two.set_tensors(one.get_tensors())
    before, columns = one.snapshot_weights(), sample_batch(one)
    request, two.steps = one.league.main_request(), one.steps
    columns = {key: column[:500] for key, column in columns.items()}
    moves = []
    for algorithm in (one, two):
        for _ in range(3):
            algorithm.update(columns, request)
        moves.append(
            np.concatenate(
                [(w - before[k]).ravel() for k, w in algorithm.snapshot_weights().items()]
            )
        )
    assert np.linalg.norm(moves[0] - moves[1]) < 0.1 * np.linalg.norm(moves[0])

    two._on_learners(lambda learner: setattr(learner, "minibatches", None), [1])
    with pytest.raises(ray.exceptions.RayTaskError):  # and the other is not left waiting
        two.update(columns, request)


def test_a_mean_over_three_learners_leaves_the_networks_constants_alone(build, monkeypatch):
    """One-hot inputs compare equal to their levels only while the scale keeps every bit."""
    algorithm = build(SHORT | {"network.one_hot": True}, game="betting")
    learner = algorithm.learner_group._learner
    before = [constant.clone() for constant in learner.network.policies.buffers()]
    learner.process_group.size = 3
    monkeypatch.setattr(torch.distributed, "all_reduce", lambda each: each.add_(each + each))
    algorithm.train()
    assert all(map(torch.equal, before, learner.network.policies.buffers()))


def test_the_loss_is_ppos_clipped_objective(build):
    learner = build().learner_group._learner
    learner.context = UpdateContext(0, Elapsed(), True, NO_DEADLINE)
    random = torch.Generator().manual_seed(0)
    logits, (old, advantages) = (
        torch.randn(250, 4, generator=random),
        torch.randn(2, 250, generator=random),
    )
    columns = {"actions": torch.arange(250) % 4, "action_logp": old / 2 - 1.5}
    columns |= {"advantages": advantages, "value_targets": old, "obs": old}
    batch = next(learner.minibatches(columns | {"logits": logits}))
    out = {"action_dist_inputs": batch["logits"], "vf_preds": batch["value_targets"] + 2}
    loss, ppo = learner.compute_loss_for_module(batch=batch, fwd_out=out), learner.settings.ppo

    policy = torch.distributions.Categorical(logits=batch["logits"])
    ratio = (policy.log_prob(batch["actions"]) - batch["action_logp"]).exp()
    clipped, advantages = ratio.clamp(1 - ppo.clip, 1 + ppo.clip), batch["advantages"]
    gain = torch.minimum(ratio * advantages, clipped * advantages).mean()
    bonus = value_at(ppo.entropy, Elapsed()) * policy.entropy().mean()
    torch.testing.assert_close(loss, 4 * ppo.value_weight - gain - bonus)
    torch.testing.assert_close(
        learner.loss_metrics["clip_fraction"], (ratio != clipped).float().mean()
    )


def test_the_magnet_holds_the_policy_near_its_average(build):
    free, held = (
        build(SHORT | {"ppo.magnet": weight, "ppo.entropy": 0, "ppo.learning_rate": 0.01})
        for weight in (1e-9, 2)
    )
    free, held = ([learner_metrics(each.train()) for _ in range(20)][-1] for each in (free, held))
    assert held["magnet_kl"] < free["magnet_kl"] / 5


def test_samples_are_legal_and_carry_the_probabilities_that_they_were_drawn_with(build):
    algorithm = build(baselines={"table": 0.5})
    columns = sample_batch(algorithm)
    rows = np.arange(len(columns["actions"]))
    assert len(rows) == 1000
    cells = columns["legal_actions"][rows, columns["actions"]]
    assert (cells >= 0).all()
    assert not columns["obs"].reshape(-1, 16, 2)[rows, cells].any()
    inputs = (torch.from_numpy(columns[key]) for key in ("obs", "legal_actions"))
    logits, _ = algorithm.get_module().network(*inputs)
    taken = logits.log_softmax(dim=1)[rows, columns["actions"]].detach()
    np.testing.assert_allclose(columns["action_logp"], taken, atol=1e-5)
    # Self-play sums to 0, and the table beats a new network.
    assert algorithm.train()["env_runners"]["episode_return_mean"] < 0


@either_algorithm
def test_a_truncated_game_is_not_mistaken_for_an_ended_one(build, short):
    changes = {"ppo.gamma": 0.5, "dqn.gamma": 0.5, "ppo.learning_rate": 0.01}
    algorithm = build(short | changes, game=IDLE, steps=60_000)
    trained_player(algorithm)
    network = algorithm.learner_group._learner.network
    value = network(torch.zeros(1, 2), torch.tensor([[0, 1]]))[1] * network.value_scale
    assert value.item() == pytest.approx(2, abs=0.1)  # 1 + 1/2 + 1/4 + ..., not cut off at three


@pytest.mark.parametrize(("plies", "decisions"), [(2, 1), (3, 2), (4, 3)])
def test_at_a_move_limit_only_moves_with_a_known_successor_are_learned(build, plies, decisions):
    """The last mover's next turn is unknown, and the other side's is the final position."""
    algorithm = build(SHORT | {"ppo.batch_size": 640 * decisions}, game=f"chess:max_plies={plies}")
    assert (len(sample_batch(algorithm)["obs"]), algorithm.games) == (640 * decisions, 640)


def test_a_limit_that_leaves_nothing_to_learn_is_refused(build):
    with pytest.raises(InputError, match="second turn"):
        build(game="chess:max_plies=1").train()


@pytest.mark.parametrize(
    ("device", "found", "gpus"), [("auto", 1, 1), ("auto", 0, 0), ("cpu", 1, 0)]
)
def test_the_learner_asks_for_a_gpu_where_there_is_one(monkeypatch, device, found, gpus):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: found)
    assert SelfPlayPPOConfig.from_yaml("forest", {"device": device}).num_gpus_per_learner == gpus


@either_algorithm
@pytest.mark.parametrize("capable", [True, False])
def test_bf16_is_used_where_the_processor_has_it(build, monkeypatch, short, capable):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": capable})
    weights = []
    for wanted in (False, True):
        algorithm = build(short | {"bf16": wanted, "device": "cpu"})
        algorithm.train()
        weights.append(algorithm.snapshot_weights())
    assert same_arrays(*weights) != capable


def test_weights_once_taken_do_not_change_with_training(build):
    algorithm = build()
    taken = algorithm.snapshot_weights()
    copied = {name: array.copy() for name, array in taken.items()}
    algorithm.train()
    assert same_arrays(taken, copied)
    assert not same_arrays(taken, algorithm.snapshot_weights())


@pytest.mark.parametrize("short", [SHORT | {"ppo.magnet": 1}, SHORT_DQN], ids=["ppo", "dqn"])
def test_a_restored_learner_takes_exactly_the_same_next_step(build, short):
    original, restored = build(short), build(short)
    for _ in range(3):
        original.train()
    restored.set_state(original.get_state())
    batch = sample_batch(original)
    restored.steps = original.steps
    for algorithm in (original, restored):
        algorithm.sample = lambda _: batch
        algorithm.train()
    assert any(name.endswith("exp_avg_sq") for name in restored.get_tensors())
    assert same_arrays(original.get_tensors(), restored.get_tensors())


def test_a_changed_learning_rate_survives_a_restore(build):
    original, restored = build(), build(SHORT | {"ppo.learning_rate": 1e-9})
    original.train()
    restored.set_state(original.get_state())
    restored.train()
    for name, array in original.snapshot_weights().items():
        np.testing.assert_allclose(restored.snapshot_weights()[name], array, atol=1e-6)


@pytest.mark.slow
def test_remote_runners_hold_the_learners_weights_after_a_restore_and_a_restart(build):
    donor, algorithm = build(SHORT | {"seed": 5}), build(runners=2, baselines={"table": 1})
    algorithm.set_tensors(donor.get_tensors())
    result = algorithm.train()
    assert result["num_env_steps_sampled_lifetime"] == 1000
    assert result["env_runners"]["episode_return_mean"] < -0.5
    assert [same_arrays(held, donor.snapshot_weights()) for held in runner_weights(algorithm)] == [
        True,
        True,
    ]
    one, other = np.split(sample_batch(algorithm)["obs"], 2)
    assert not np.array_equal(one, other)

    for actor in algorithm.env_runner_group._worker_manager.actors().values():
        ray.kill(actor, no_restart=False)
    for _ in range(10):
        algorithm.env_runner_group.wait_for_runners(for_all=True)
        weights = algorithm.snapshot_weights()
        result = algorithm.train()
    assert result["env_runners"]["episode_return_mean"] < -0.5
    assert [same_arrays(held, weights) for held in runner_weights(algorithm)] == [True, True]


@pytest.mark.slow
def test_dqn_gathers_from_a_remote_runner_too(build):
    algorithm = build(SHORT_DQN, runners=1, game="2048")
    assert (
        algorithm.train()["num_env_steps_sampled_lifetime"] == len(algorithm.replay_buffer) == 500
    )
