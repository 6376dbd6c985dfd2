import numpy as np
import pytest
import ray
import torch
from ray.rllib.algorithms.algorithm import Algorithm

from sparring.envs import InputError
from sparring.league.evaluation import evaluate
from sparring.league.pool.matchmaking import Opponent
from sparring.players import load
from sparring.trainers.algorithm import RUNNER_RESTARTS
from sparring.trainers.ppo.algorithm import SelfPlayPPO
from sparring.trainers.recipes import resolve
from sparring.trainers.schedule import value_at
from support.runs import SHORT, SHORT_DQN, trained_for
from support.toys import Gamble, Idle

either_algorithm = pytest.mark.parametrize("short", [SHORT, SHORT_DQN], ids=["ppo", "dqn"])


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
    figures = evaluate(trained_for(algorithm, 600_000), games=1000)
    assert figures["optimal_move_rate"] > 0.7  # a uniform player has 0.32
    assert figures["win_rate_vs_random"] > 0.8


def test_dqn_really_learns_to_beat_a_fixed_opponent(build):
    changes = {"network.one_hot": True, "dqn.gamma": 1, "dqn.capacity": 50_000}
    algorithm = build(SHORT_DQN | changes, game="betting")
    algorithm.lineup = [Opponent(1.0, load("random-split", "betting"))]
    figures = evaluate(trained_for(algorithm, 60_000), games=2000)
    assert figures["win_rate_vs_random_split"] > 0.52  # random has 0.2, and the best 0.63


@either_algorithm
def test_a_single_player_learns_to_take_a_good_gamble(build, short):
    player = trained_for(build(short, game=Gamble()), 30_000)
    assert evaluate(player, games=2000)["mean_score"] == pytest.approx(38 / 6, abs=0.3)


@either_algorithm
def test_two_learners_take_the_steps_that_one_would_and_fail_together(build, short):
    """In one minibatch of all the steps, only PPO's scaling of advantages is each learner's own."""
    whole = {f"{name}.minibatch_size": 1_000 for name in ("ppo", "dqn")} | {"dqn.reuse": 1}
    one, two = (build(short | whole | {"num_learners": count}) for count in (0, 2))
    two.load_tensors(one.tensors())
    before, columns = one.weights(), one._sample()[0][0]
    columns = {key: column[:500] for key, column in columns.items()}
    moves = []
    for algorithm in (one, two):
        for _ in range(3):
            algorithm.update(columns)
        moves.append(
            np.concatenate([(w - before[k]).ravel() for k, w in algorithm.weights().items()])
        )
    assert np.linalg.norm(moves[0] - moves[1]) < 0.1 * np.linalg.norm(moves[0])

    two._ask_learners(lambda own: setattr(own, "minibatches", None), remote_actor_ids=[1])
    with pytest.raises(ray.exceptions.RayTaskError):  # and the other is not left waiting
        two.update(columns)


def test_a_mean_over_three_learners_leaves_the_networks_constants_alone(build, monkeypatch):
    """One-hot inputs compare equal to their levels only while the scale keeps every bit."""
    algorithm = build(SHORT | {"network.one_hot": True}, game="betting")
    learner = algorithm.learner_group._learner
    before = [constant.clone() for constant in learner.network.policies.buffers()]
    learner.team.size = 3
    monkeypatch.setattr(torch.distributed, "all_reduce", lambda own: own.add_(own + own))
    algorithm.train()
    assert all(map(torch.equal, before, learner.network.policies.buffers()))


def test_the_loss_is_ppos_clipped_objective(build):
    learner = build().learner_group._learner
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
    bonus = value_at(ppo.entropy, 0) * policy.entropy().mean()
    torch.testing.assert_close(loss, 4 * ppo.value_weight - gain - bonus)
    torch.testing.assert_close(learner.figures["clip_fraction"], (ratio != clipped).float().mean())


def test_the_magnet_holds_the_policy_near_its_average(build):
    free, held = (
        build(SHORT | {"ppo.magnet": weight, "ppo.entropy": 0, "ppo.learning_rate": 0.01})
        for weight in (1e-9, 2)
    )
    for algorithm in (free, held):
        trained_for(algorithm, 20_000)
    assert held.figures["magnet_kl"] < free.figures["magnet_kl"] / 5


def test_samples_are_legal_and_carry_the_chances_that_they_were_drawn_with(build):
    algorithm = build()
    algorithm.lineup = [Opponent(0.5, None), Opponent(0.5, load("table", "forest"))]
    ((columns, totals),) = algorithm._sample()
    rows = np.arange(len(columns["actions"]))
    assert 1000 <= len(rows) < 1000 + 2 * 64
    cells = columns["legal_actions"][rows, columns["actions"]]
    assert (cells >= 0).all()
    assert not columns["obs"].reshape(-1, 16, 2)[rows, cells].any()
    inputs = (torch.from_numpy(columns[key]) for key in ("obs", "legal_actions"))
    logits, _ = algorithm.get_module().network(*inputs)
    taken = logits.log_softmax(dim=1)[rows, columns["actions"]].detach()
    np.testing.assert_allclose(columns["action_logp"], taken, atol=1e-5)
    assert totals["returns"] < 0  # self-play sums to 0, and the table beats a new network


@either_algorithm
def test_a_truncated_game_is_not_mistaken_for_an_ended_one(build, short):
    changes = {"ppo.gamma": 0.5, "dqn.gamma": 0.5, "ppo.learning_rate": 0.01}
    algorithm = build(short | changes, game=Idle())
    trained_for(algorithm, 60_000)
    network = algorithm.learner_group._learner.network
    value = network(torch.zeros(1, 2), torch.tensor([[0, 1]]))[1] * network.unit
    assert value.item() == pytest.approx(2, abs=0.1)  # 1 + 1/2 + 1/4 + ..., not cut off at three


@pytest.mark.parametrize(("plies", "decisions"), [(2, 1), (3, 2), (4, 3)])
def test_at_a_move_limit_only_moves_with_a_known_successor_are_learned(build, plies, decisions):
    """The last mover's next turn is unknown, and the other side's is the final position."""
    algorithm = build(SHORT | {"ppo.batch_size": 640 * decisions}, game=f"chess:max_plies={plies}")
    ((columns, totals),) = algorithm._sample()
    assert (len(columns["obs"]), totals["games"]) == (640 * decisions, 640)


def test_a_limit_that_leaves_nothing_to_learn_is_refused(build):
    with pytest.raises(InputError, match="second turn"):
        build(game="chess:max_plies=1").train()


@pytest.mark.parametrize(
    ("device", "found", "gpus"), [("auto", 1, 1), ("auto", 0, 0), ("cpu", 1, 0)]
)
def test_the_learner_asks_for_a_gpu_where_there_is_one(local_ray, monkeypatch, device, found, gpus):
    configs = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: found)
    monkeypatch.setattr(SelfPlayPPO, "__init__", lambda _, config: configs.append(config))
    SelfPlayPPO.build(Idle(), resolve({"game": "idle", "device": device}), runners=0)
    assert [config.num_gpus_per_learner for config in configs] == [gpus]


@either_algorithm
@pytest.mark.parametrize("capable", [True, False])
def test_bf16_is_used_where_the_processor_has_it(build, monkeypatch, short, capable):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": capable})
    weights = []
    for wanted in (False, True):
        algorithm = build(short | {"bf16": wanted, "device": "cpu"})
        algorithm.train()
        weights.append(algorithm.weights())
    assert same(*weights) != capable


def test_weights_once_taken_do_not_change_with_training(build):
    algorithm = build()
    taken = algorithm.weights()
    copied = {name: array.copy() for name, array in taken.items()}
    algorithm.train()
    assert same(taken, copied)
    assert not same(taken, algorithm.weights())


@pytest.mark.parametrize("short", [SHORT | {"ppo.magnet": 1}, SHORT_DQN], ids=["ppo", "dqn"])
def test_a_restored_learner_takes_exactly_the_same_next_step(build, short):
    original, restored = build(short), build(short)
    for _ in range(3):
        original.train()
    restored.load_tensors(original.tensors())
    restored.load_memory(original.memory())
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


def test_runners_that_are_slow_to_start_again_are_waited_for(build, monkeypatch):
    algorithm, refusals = build(), iter(range(2 * RUNNER_RESTARTS))
    group = algorithm.env_runner_group
    ask = group.foreach_env_runner

    def restore(_):
        if is_back := next(refusals, None) is None:
            monkeypatch.setattr(group, "foreach_env_runner", ask)
        return [1] * is_back

    monkeypatch.setattr(group, "foreach_env_runner", lambda *_, **__: [])
    monkeypatch.setattr(algorithm, "restore_env_runners", restore)
    monkeypatch.setattr("time.sleep", lambda _: None)
    ((columns, _),) = algorithm._sample()
    assert len(columns["obs"]) >= 1000


def test_dqn_gathers_from_a_remote_runner_too(build):
    algorithm = build(SHORT_DQN, runners=1, game="2048")
    assert algorithm.train()["steps"] == len(algorithm.replay) >= 500
