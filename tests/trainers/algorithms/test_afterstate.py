"""Tests of TD learning on afterstates, with n-tuple tables and with a network."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import ray

from sparring.envs import InputError
from sparring.envs.games.tetris.rules import PIECE, PIECES
from sparring.envs.registry import find_game
from sparring.league.evaluation import evaluate
from sparring.players import load
from sparring.players.champions import champion_path
from sparring.players.snapshots.runs import RunIndex
from sparring.players.snapshots.snapshot import Snapshot
from sparring.trainers import train
from sparring.trainers.algorithms.afterstate.runner import (
    EXPECTED_ERRORS,
    POINTS,
    AfterstateEnvRunner,
)
from sparring.trainers.config.files import read_config
from sparring.trainers.config.schema import resolve
from sparring.trainers.learning.module import LEGAL
from sparring.trainers.rollout.buffer import TERMINATED, Trajectories
from sparring.trainers.run.checkpoint import Checkpoint
from sparring.trainers.self_play.state import initial_tensors
from support.manual import DICE
from support.positions import turns_of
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


def test_an_expected_error_is_the_mean_of_the_sampled_ones():
    settings = resolve(read_config("tetris-large") | {"afterstate.gamma": 0.5})
    evaluator = SimpleNamespace(values=lambda features: 500.0 - 5.0 * features.sum(axis=1))
    runner = SimpleNamespace(hyperparameters=settings.afterstate, evaluator=evaluator)

    def act(batch):
        turns = turns_of(batch)
        columns = AfterstateEnvRunner.act(runner, turns, {LEGAL: turns.legal})
        return columns, turns.legal[np.arange(len(turns.legal)), columns["actions"]]

    batch = find_game("tetris").batch(np.arange(100))
    batch.states[:, PIECE] = 0
    first, actions = act(batch)
    batch.step(actions[:, None])
    _, one_of_each = np.unique(batch.states[:, PIECE], return_index=True)
    sampled = 0.5 * act(batch)[0]["vf_preds"] + first[POINTS] - first["vf_preds"]
    assert (len(one_of_each), np.ptp(sampled) > 0) == (PIECES, True)
    assert first[EXPECTED_ERRORS] == pytest.approx(sampled[one_of_each].mean())


def test_expected_errors_are_summed_along_a_game_whatever_came_of_it():
    changes = {"afterstate.gamma": 0.5, "afterstate.td_lambda": 0.5}
    runner = SimpleNamespace(
        hyperparameters=resolve(read_config("tetris-large") | changes).afterstate
    )
    q_values, points = np.array([50.0, 24.0, 12.0]), np.array([40.0, 4.0, 2.0])
    columns = {"obs": np.zeros((3, 1)), "vf_preds": q_values, POINTS: points}
    columns[EXPECTED_ERRORS] = np.array([1.0, 4.0, 16.0])
    successors = np.array([1, 2, TERMINATED])
    trajectories = Trajectories(columns, np.full(3, 999.0), successors, np.ones(3, bool))
    targets = AfterstateEnvRunner.postprocess(runner, trajectories)["value_targets"]
    assert targets.tolist() == [10 + 1 + 4 / 4 + 16 / 16, 20 + 4 + 16 / 4, 10 + 16]


def test_a_resume_keeps_soaps_state_and_may_change_the_optimizer(trained, home):
    changes = {"workers": 0, "games_per_runner": 16, "rating.games": 2, "network.hidden": [8]}
    changes |= {"afterstate.batch_size": 100, "afterstate.minibatch_size": 100}

    def updates_after(steps, soap, resume=True):
        more = {"steps": steps, "afterstate.soap": soap, "afterstate.epochs": 1}
        train("tetris", changes | more, resume=resume, home=home)
        tensors = Checkpoint.read(home / "tetris").tensors
        return int(tensors["adam.soap.step" if soap else "adam.0.step"])

    assert updates_after(200, soap=True, resume=False) == 2
    assert updates_after(500, soap=True) == 5
    assert updates_after(600, soap=False) == 1
    assert updates_after(800, soap=True) == 2


def test_initial_values_go_by_the_first_feature_and_give_way_to_stored_tables(tables):
    initial = np.arange(16) ** 2
    algorithm = tables(**{"afterstate.initial_values": initial.tolist()})
    boards = np.random.default_rng(0).integers(16, size=(50, 16))

    def values():
        return algorithm.get_module().forward_inference({"obs": boards})["vf_preds"].numpy()

    # Under the eight symmetries, each corner is feature 0 twice.
    np.testing.assert_equal(values(), 2 * initial[boards[:, [0, 3, 12, 15]]].sum(axis=1))
    algorithm.set_tensors(initial_tensors(algorithm.snapshot_weights()))
    assert not len(algorithm.get_tensors()["errors.values"])  # nothing passes for learned
    algorithm.set_tensors(tables().get_tensors())
    assert not values().any()


def test_a_restarted_game_counts_once_as_it_first_ended(tables):
    frozen = {"afterstate.step_size": 0, "afterstate.batch_size": 300_000}
    plain, restarted = (
        tables(**frozen, **{"afterstate.restarts": restarts}).train()["env_runners"]
        for restarts in (0, 10)
    )
    assert restarted["num_episodes"] < 0.7 * plain["num_episodes"]
    assert restarted["episode_len_mean"] == pytest.approx(plain["episode_len_mean"], rel=0.05)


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
        ("2048-long", {"afterstate.initial_values": [1, 2]}, "has 16 levels"),
        ("2048-long", {"network.tuples": [[16]]}, "from 0 to 15"),
        ("2048", {"num_learners": 1}, "leave out num_learners"),
        ("tetris", {"network.kind": "conv"}, "needs a board"),
        ("tetris-large", {"num_learners": 2}, "soap takes one learner"),
        ("tetris", {"sample": True}, "learns values"),
        ("tetris", {"mask_actions": False}, "only legal moves"),
        ("2048-ppo", {"init_from": "champion"}, "afterstates"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(config, changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(config, changes, home=tmp_path)
    assert not list(tmp_path.iterdir())
