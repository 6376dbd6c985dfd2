"""Training and tournaments on several nodes, some of which are lost."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
import ray

from sparring.infra.errors import ServiceError
from sparring.infra.ray import capacity
from sparring.infra.ray.cluster import ray_session
from sparring.infra.ray.workers import run_tasks
from sparring.league import tournament
from sparring.trainers import train
from sparring.trainers.algorithms.gradient_descent import GradientDescentAlgorithm
from support.failures import check_whole
from support.runs import SHORT, SHORT_DQN, SPARRING, stored_games

PLAYERS = ["mcts:300", "mcts:100", "random"]


def test_work_fits_and_spreads_over_the_cluster_or_is_refused(nodes, tmp_path, monkeypatch, caplog):
    def where(_):
        return ray.get_runtime_context().get_node_id()

    done = run_tasks(where, [(number, ()) for number in range(8)], [], None, nodes.address)
    assert {node for _, node in done} == {node.node_id for node in nodes.workers}
    with pytest.raises(ServiceError, match="3 workers would take 3 cores, and the cluster has 2"):
        train("forest", workers=3, address=nodes.address, home=tmp_path)
    with pytest.raises(ServiceError, match="1 learner would take 1 GPU, and the cluster has 0"):
        train("forest", ["num_learners=1", "device=cuda"], address=nodes.address, home=tmp_path)

    # The autoscaler's part is played by hand: its limits, and the node that it adds.
    monkeypatch.setattr(capacity, "autoscaler_limit", lambda _: 8)
    with pytest.raises(ServiceError, match="has 2, and at most 8 after autoscaling"):
        train("forest", workers=9, address=nodes.address, home=tmp_path)
    with ThreadPoolExecutor(1) as pool, ray_session(0, nodes.address):
        run = pool.submit(train, "forest", SHORT, workers=3, home=tmp_path)
        while (
            "Waiting for the autoscaler: 3 cores wanted, and the cluster has 2" not in caplog.text
        ):
            assert not wait([run], 0.1).done
        nodes.add()
        assert run.result().steps >= SHORT["steps"]


def test_training_goes_on_without_a_runner_and_then_a_node(nodes, tmp_path, monkeypatch):
    seen, sample = [], GradientDescentAlgorithm.sample

    def look(runner):
        weights = runner.module.network.state_dict()
        games = getattr(runner, "games", None)
        opponents = games and {player.name for player in games._players.values()}
        node = ray.get_runtime_context().get_node_id()
        return node, os.getpid(), {k: v.numpy() for k, v in weights.items()}, opponents

    def spy(algorithm, request):
        """Check that each runner sampled with the learner's weights and the requested opponents."""
        samples, group = sample(algorithm, request), algorithm.env_runner_group
        runners = [r for r in group.foreach_env_runner(look, local_env_runner=False) if r[-1]]
        for *_, weights, opponents in runners:
            assert all(
                np.array_equal(weights[k], v) for k, v in algorithm.snapshot_weights().items()
            )
            assert {o.player.name for o in request.lineup if o.player} <= opponents
        seen.append({pid: node for node, pid, *_ in runners})
        return samples

    stages = []

    def on_progress(_):
        """Cause the next failure once training has recovered from the last."""
        now = seen[-1]
        if not stages and len(set(now.values())) == 2:
            os.kill(min(now), signal.SIGKILL)
        elif len(stages) == 1 and len(now) == 2 and now.keys() != stages[0].keys():
            nodes.kill()
        elif len(stages) == 2 and [len(runners) for runners in seen[-3:]] == [1, 1, 1]:
            nodes.add()
        elif len(stages) == 3 and len(now) == 2:
            signal.raise_signal(signal.SIGINT)
        else:
            return
        stages.append(now)

    monkeypatch.setattr(GradientDescentAlgorithm, "sample", spy)
    changes = SHORT | {"steps": None, "time": "4m", "workers": 2, "self_play.save_steps": 20_000}
    changes["synchronous"] = True
    train("forest", changes, address=nodes.address, home=tmp_path, on_progress=on_progress)
    assert len(stages) == 4
    assert set(stages[3].values()) == {node.node_id for node in nodes.workers}


def test_an_asynchronous_run_uses_nodes_that_join_and_outlasts_all_that_leave(
    nodes, tmp_path, monkeypatch
):
    def spy(algorithm, request):
        batch = sample(algorithm, request)
        group = algorithm.env_runner_group
        if {runner.node for runner in group.in_service if not runner.losses} == living():
            counts.append(len(group.runners))
            next(changes)
        return batch

    def living():
        return {node.node_id for node in nodes.workers}

    def change_the_cluster():
        """Yield after each change, until runners have played on every node."""
        yield nodes.add()
        for _ in range(3):
            nodes.kill()
        while capacity.cluster_total():  # or the run counts the dead nodes beside the new one
            time.sleep(0.2)
        yield nodes.add()
        yield nodes.add()
        while True:
            yield signal.raise_signal(signal.SIGINT)

    sample, changes, counts = GradientDescentAlgorithm.sample, change_the_cluster(), []
    monkeypatch.setattr(GradientDescentAlgorithm, "sample", spy)
    settings = SHORT_DQN | {"steps": None, "workers": None, "self_play.save_steps": 20_000}
    result = train("forest", settings, time="4m", address=nodes.address, home=tmp_path)
    assert (result.interrupted, counts) == (True, [2, 3, 3, 3])
    check_whole(tmp_path, result)


def test_a_tournament_that_loses_its_driver_and_then_a_node_plays_each_game_once(nodes, tmp_path):
    baseline = tournament("forest", PLAYERS, games=600, workers=0, out=tmp_path / "calm")
    disrupted = tmp_path / "rough"
    words = ["forest", *PLAYERS, "--games", "600", "--out", disrupted, "--address", nodes.address]
    with subprocess.Popen([*SPARRING, "tournament", *words], stderr=subprocess.DEVNULL) as driver:
        while not ((disrupted / "league.db").exists() and stored_games(disrupted)):
            assert driver.poll() is None
        driver.kill()
    kept = len(stored_games(disrupted))
    assert 0 < kept < baseline.games - 300

    def on_progress(played, *_):
        if played > kept and len(nodes.workers) == 2:
            nodes.kill()

    options = {
        "out": disrupted,
        "resume": True,
        "address": nodes.address,
        "on_progress": on_progress,
    }
    result = tournament("forest", PLAYERS, games=600, **options)
    assert len(nodes.workers) == 1
    assert (stored_games(disrupted), result.players) == (
        stored_games(baseline.folder),
        baseline.players,
    )
