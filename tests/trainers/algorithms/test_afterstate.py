"""Tests of TD learning on afterstates, with n-tuple tables and with a network."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import ray

from sparring.envs import InputError
from sparring.envs.registry import find_game
from sparring.league.evaluation import evaluate
from sparring.players import load
from sparring.players.champions import champion_path
from sparring.players.snapshots.runs import RunIndex
from sparring.players.snapshots.snapshot import Snapshot
from sparring.trainers import train
from sparring.trainers.algorithms.afterstate.runner import POINTS, AfterstateEnvRunner
from sparring.trainers.config.files import read_config
from sparring.trainers.config.schema import resolve
from sparring.trainers.rollout.buffer import TERMINATED, Trajectories
from sparring.trainers.run.checkpoint import Checkpoint
from sparring.trainers.self_play.state import initial_tensors
from support.manual import DICE
from support.runs import metrics

SMALL = {
    "network.tuples": [[0, 1, 2, 3], [4, 5, 6, 7], [0, 1, 4, 5], [1, 2, 5, 6]],
    "afterstate.batch_size": 100_000,
    "afterstate.optimism": 0,
    "steps": 1_000_000,
    "workers": 0,
    "rating.games": 20,
    "rating.time_share": 1,
}


@pytest.fixture(scope="module")
def dice(tmp_path_factory):
    (path := tmp_path_factory.mktemp("own") / "dice.py").write_text(DICE)
    return f"{path}:Dice"


@pytest.fixture
def tables(build):
    return lambda runners=0, **changes: build(SMALL | changes, runners, "2048")


def mean_return(result):
    return result["env_runners"]["episode_return_mean"]


def test_tables_learn_and_keep_few_snapshots_and_looking_ahead_helps(trained, home):
    changes = SMALL | {"self_play.save_steps": 100_000}
    result = train("2048", changes, home=home)
    assert result.mean_score > 12_000
    assert len(RunIndex.read(home / "2048").steps) == result.snapshots == 5
    assert {"train/td_error", "train/episode_return", "league/mean_score"} <= metrics(result).keys()
    assert "Largest tile" in result.report.read_text()
    deeper = load("2048,depth=2", "2048:rules=standard", home=home)
    assert evaluate(deeper, 20)["mean_score"] > 1.2 * result.mean_score


def test_a_network_learns_tetris(trained, home):
    changes = {"steps": 60_000, "workers": 0, "games_per_runner": 64, "rating.games": 20}
    changes |= {"network.hidden": [32], "afterstate.batch_size": 1_000}
    result = train("tetris", changes | {"afterstate.minibatch_size": 100}, home=home)
    assert result.mean_score > 200  # `random` scores about 1


@pytest.mark.parametrize(
    ("changes", "discount"),
    [
        ({"afterstate.td_lambda": 0}, 1),
        ({"afterstate.td_lambda": 1}, 1),
        ({"afterstate.coherence": False, "afterstate.step_size": 0.001}, 1),
        ({"afterstate.gamma": 0.5}, 0.5),
    ],
)
def test_values_converge_to_the_true_ones_in_the_manuals_game(
    changes, discount, dice, trained, home
):
    common = {"game": dice, "network.tuples": [[0]], "steps": 100_000, "afterstate.step_size": 0.1}
    common |= {"afterstate.batch_size": 1_000, "afterstate.optimism": 10}  # or it never throws
    train("2048", SMALL | common | changes, home=home)
    values = load("2048", dice, home=home).search.values(np.arange(3, dtype=np.uint8)[:, None])
    # With n throws left, keeping the die ends the game.
    expected = [0.0]
    for _ in range(2):
        expected.append(discount * np.maximum(np.arange(1, 7), expected[-1]).mean())
    assert values == pytest.approx(expected, abs=0.1)


def test_a_networks_targets_leave_out_the_moves_own_points():
    settings = resolve(
        read_config("tetris") | {"afterstate.gamma": 0.5, "afterstate.td_lambda": 0.5}
    )
    q_values, points = np.array([50.0, 24.0, 12.0]), np.array([40.0, 4.0, 2.0])
    columns = {"obs": np.zeros((3, 1)), "vf_preds": q_values, POINTS: points}
    successors, runner = (
        np.array([1, 2, TERMINATED]),
        SimpleNamespace(hyperparameters=settings.afterstate),
    )
    trajectories = Trajectories(columns, np.full(3, 999.0), successors, np.ones(3, bool))
    targets = AfterstateEnvRunner.postprocess(runner, trajectories)["value_targets"]
    second = 0.5 * (12 + 2) / 2  # half the last move's value, and half what came of it
    assert targets.tolist() == [0.5 * (24 + 4 + second) / 2, second, 0]


def test_a_checkpoint_holds_the_tables_and_their_coherence_whole(tables):
    first, second = tables(**{"afterstate.optimism": 500}), tables()
    first.train()
    saved = first.get_tensors()
    second.set_tensors(saved)
    first.train()  # which must leave the copy alone
    assert {"errors.values", "network.values"} < saved.keys()
    np.testing.assert_equal(second.get_tensors(), saved)
    assert (saved["network.offset"], len(saved["network.values"]) > 1_000) == (500, True)
    assert len(first.snapshot_weights()["values"]) > len(saved["network.values"])


def test_tables_that_start_from_a_snapshot_do_not_forget_it(tables):
    snapshot = Snapshot.read(champion_path(find_game("2048")))
    changes = {"network.tuples": snapshot.architecture.tuples, "afterstate.batch_size": 400_000}
    algorithm = tables(**changes)
    algorithm.set_tensors(initial_tensors(snapshot.weights))
    assert mean_return(algorithm.train()) > 65_000  # with full steps, it falls to half that


@pytest.mark.slow
def test_workers_teach_the_drivers_tables_and_a_lost_one_comes_back(tables):
    algorithm = tables(runners=2)
    try:
        before, group = mean_return(algorithm.train()), algorithm.env_runner_group
        ray.kill(next(iter(group._worker_manager.actors().values())), no_restart=False)
        while algorithm.steps < 600_000 or group.num_healthy_remote_workers() < 2:
            algorithm.train()
        assert mean_return(algorithm.train()) > 2 * before
        assert len(algorithm.snapshot_weights()["values"]) > 30_000
    finally:
        algorithm.stop()
    assert not any(
        "memfd:sparring" in str(link.resolve()) for link in Path("/proc/self/fd").iterdir()
    )


@pytest.mark.slow
def test_a_run_resumes_with_other_workers_and_seeds_another(trained, home):
    first = train("2048", SMALL | {"steps": 400_000}, home=home)
    changes = {"steps": 600_000, "workers": 1, "afterstate.coherence": False}
    second = train("2048", changes, resume=True, home=home)
    assert (second.steps, second.mean_score > 0.8 * first.mean_score) == (600_000, True)
    assert "errors.values" not in Checkpoint.read(home / "2048").tensors
    train("2048", SMALL | {"steps": 1, "init_from": "2048"}, run_id="heir", home=home)
    checksums = {load(name, "2048", home=home).checksum for name in ("2048", "heir@0")}
    assert len(checksums) == 1


@pytest.mark.parametrize(
    ("config", "changes", "message"),
    [
        ("2048", {"game": "forest"}, "describes no afterstates"),
        ("2048", {"game": "gymnasium:CartPole-v1"}, "describes no afterstates"),
        ("2048", {"algorithm": "ppo"}, "needs algorithm set to afterstate"),
        ("2048", {"network.tuples": []}, "from 0 to 15"),
        ("2048", {"network.tuples": [[0, 16]]}, "from 0 to 15"),
        ("2048", {"network.tuples": [[3, 3]]}, "different features"),
        ("2048", {"network.tuples": [list(range(8))]}, "the limit is"),
        ("2048", {"num_learners": 1}, "leave out num_learners"),
        ("tetris", {"network.kind": "conv"}, "needs a board"),
        ("tetris", {"sample": True}, "learns values"),
        ("tetris", {"mask_actions": False}, "only legal moves"),
        ("2048-ppo", {"init_from": "champion"}, "afterstates"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(config, changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(config, changes, home=tmp_path)
    assert not list(tmp_path.iterdir())
