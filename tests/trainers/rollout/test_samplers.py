"""Tests of asynchronous sampling, on real remote runners that are stopped, killed or outpace."""

import contextlib
import os
import signal

import pytest
import ray

from sparring.core.user_code.loading import UserCodeError
from sparring.infra.errors import ServiceError
from sparring.trainers.config.schema import resolve
from sparring.trainers.rollout import samplers
from sparring.trainers.rollout.runner_group import MOST_LOSSES
from sparring.trainers.rollout.samplers import OffPolicySampler, OnPolicySampler
from support.runs import SHORT, SHORT_DQN, learner_metrics, same_arrays


def on_runners(algorithm, function):
    return algorithm.env_runner_group.foreach_env_runner(function, local_env_runner=False)


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def train_until(algorithm, condition):
    """Return the metrics of the first iteration that meets the condition."""
    for _ in range(2_000):
        if condition(metrics := learner_metrics(algorithm.train())):
            return metrics
    return pytest.fail("No iteration met the condition.")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"time": 9}, True),
        ({"phases": [{"time": 9}]}, True),
        ({"steps": 9, "synchronous": False}, True),
        ({"steps": 9}, False),
        ({"time": 9, "steps": 9}, False),
        ({"phases": [{"games": 9}]}, False),
        ({}, False),
        ({"time": 9, "synchronous": True}, False),
    ],
)
def test_only_a_run_that_time_ends_is_asynchronous_by_default(values, expected):
    assert resolve({"game": "forest"} | values).is_asynchronous == expected


@pytest.mark.slow
def test_synchronous_runners_repeat_a_run_exactly(build):
    tensors = []
    for _ in range(2):
        algorithm = build(runners=2, baselines={"random": 0.5})
        ages = [learner_metrics(algorithm.train())["weights_age"] for _ in range(5)]
        assert ages[0] == 0 < min(ages[1:]) <= max(ages) < 0.4  # some decisions wait for successors
        tensors.append(algorithm.get_tensors())
        algorithm.stop()
    assert same_arrays(*tensors)


@pytest.mark.slow
def test_ppo_goes_on_without_a_stopped_runner_and_drops_what_is_too_old(build):
    algorithm = build(runners=2, synchronous=False)
    for _ in range(3):
        algorithm.train()
    with stopped(on_runners(algorithm, lambda _: os.getpid())[0]):
        for _ in range(OnPolicySampler.max_age + 3):
            result = algorithm.train()
            assert result["env_runners"]["num_env_steps_sampled"] >= SHORT["ppo.batch_size"]
    metrics = train_until(algorithm, lambda metrics: metrics["dropped_share"])
    assert metrics["weights_age"] <= OnPolicySampler.max_age
    assert algorithm.env_runner_group.lost_runners == 0


@pytest.mark.slow
def test_dqn_keeps_its_runners_busy_but_never_far_ahead(build):
    algorithm = build(SHORT_DQN, runners=2, synchronous=False)
    group, sampler, size = (
        algorithm.env_runner_group,
        algorithm.sampler,
        SHORT_DQN["dqn.batch_size"],
    )
    for _ in range(20):
        metrics = learner_metrics(algorithm.train())
        assert len(group.calls) + len(sampler._arrived["main"]) == 2 * OffPolicySampler.QUEUE_DEPTH
        ray.get(list(group.calls))  # as if the learner were far slower than the runners
    assert 1 <= metrics["weights_age"] <= OffPolicySampler.QUEUE_DEPTH + 2  # with n-step's wait
    assert (metrics["replay_reuse"], metrics["runners"], algorithm.steps) == (4, 2, 20 * size)
    assert 0 < metrics["runner_idle_share"] < 1
    assert 0 < metrics["learner_idle_share"] < 1

    weights = algorithm.snapshot_weights()
    algorithm.train()
    held = on_runners(algorithm, lambda runner: dict(runner.module.network.state_dict()))
    assert any(same_arrays(each, weights) for each in held)

    with stopped(on_runners(algorithm, lambda _: os.getpid())[0]):
        for _ in range(10):
            algorithm.train()
    assert algorithm.steps == 31 * size


@pytest.mark.slow
def test_a_runner_builds_an_opponent_once_and_drops_it_with_the_league(build):
    def cached(runner):
        return {player.name: id(player) for player in runner._opponents._players.values()}

    algorithm = build(runners=1, baselines={"random": 0.5})
    matchmaker, seen = algorithm.league.matchmaker, []
    for _ in range(4):
        request = algorithm.league.main_request()
        lineup = matchmaker.opponents(len(seen) * 10**6, request.lineup[-1:], 0.0)  # with a swap
        algorithm.sample(request._replace(lineup=lineup))
        seen += on_runners(algorithm, cached)
    assert (sorted(seen[0]), seen[1:]) == (["ppo@0", "random"], seen[:1] * 3)

    del lineup, matchmaker
    algorithm.league.matchmaker._players.clear()
    algorithm.league.matchmaker._frozen.clear()
    for _ in range(2):
        algorithm.train()
    assert list(*on_runners(algorithm, cached)) == ["random"]


@pytest.mark.slow
@pytest.mark.parametrize("short", [SHORT, SHORT_DQN], ids=["ppo", "dqn"])
def test_a_lost_runner_comes_back_and_plays_other_games(build, short):
    algorithm = build(short, runners=2, synchronous=False)
    algorithm.train()
    before = on_runners(algorithm, lambda runner: (os.getpid(), runner.seed))
    os.kill(before[0][0], signal.SIGKILL)
    train_until(algorithm, lambda metrics: metrics["runners"] == 1)
    algorithm.env_runner_group.wait_for_runners(for_all=True)
    assert train_until(algorithm, lambda _: algorithm.env_runner_group.runners[0].losses == 0)
    pid, seed = on_runners(algorithm, lambda runner: (os.getpid(), runner.seed))[0]
    assert (pid != before[0][0], seed != before[0][1]) == (True, True)


@pytest.mark.slow
def test_losses_end_a_run_only_if_they_are_on_one_node_with_no_answer_between(build):
    algorithm = build(runners=1)
    group = algorithm.env_runner_group

    def lose_on(nodes):
        for node in nodes:
            group.runners[0].node = node
            group._lose(group.runners[0], "forest")

    lose_on(f"spot node {number}" for number in range(10 * MOST_LOSSES))
    for _ in range(2):
        lose_on(["same"] * (MOST_LOSSES - 1))
        assert algorithm.train()["env_runners"]["num_env_steps_sampled"] == SHORT["ppo.batch_size"]
    with pytest.raises(UserCodeError, match="keeps dying"):
        lose_on(["same"] * MOST_LOSSES)


@pytest.mark.slow
def test_with_no_runner_left_iterations_end_empty_until_none_can_come(build, monkeypatch, caplog):
    algorithm = build(runners=1, synchronous=False)
    group = algorithm.env_runner_group
    ray.kill(group.runners[0].actor)
    with monkeypatch.context() as patch:
        patch.setattr(samplers, "UNSERVED_SECONDS", 0.1)
        patch.setattr(group, "_ping_the_lost", lambda: None)  # as while Ray has no core for it
        for _ in range(3):
            result = algorithm.train()
    assert result["env_runners"]["num_env_steps_sampled"] == 0
    assert (
        learner_metrics(result)["runners"] == 0 < algorithm.sampler.utilisation.totals["unserved"]
    )
    assert caplog.text.count("No worker is left") == 1
    monkeypatch.undo()
    with pytest.raises(ServiceError, match="Ray does not start it again"):
        algorithm.train()
