"""Every algorithm does what RLlib's users expect of an `Algorithm`."""

import contextlib
import copy
import math

import numpy as np
import pytest
import torch
from ray import tune
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.core.rl_module.rl_module import RLModule

from sparring.envs import InputError
from sparring.players import load
from sparring.trainers import rllib
from sparring.trainers.algorithms import ALGORITHMS
from support.runs import learner_metrics, same_arrays

BATCH = 400
FALLING = [[0, 0.004], [4 * BATCH, 0.0]]
TUPLES = {"kind": "tuples", "tuples": [[0, 1, 2, 3], [0, 1, 4, 5]]}
CASES = {
    "ppo": (rllib.SelfPlayPPOConfig, "betting", {"lr": FALLING}),
    "dqn": (rllib.SelfPlayDQNConfig, "forest", {"lr": FALLING, "warmup_steps": 0}),
    "alphazero": (rllib.AlphaZeroConfig, "forest", {"lr": FALLING, "simulations": 4}),
    "afterstate": (rllib.AfterstateConfig, "tetris", {"lr": FALLING}),
    "tables": (rllib.AfterstateConfig, "2048", {"step_size": FALLING}),
    "nnue": (rllib.NNUEConfig, "chess:max_plies=30", {"lr": FALLING, "nodes": 20}),
}


@pytest.fixture(params=CASES)
def config(request, local_ray):
    config_class, game, settings = CASES[request.param]
    return (
        config_class()
        .environment(game)
        .env_runners(num_envs_per_env_runner=4)
        .training(train_batch_size=BATCH, minibatch_size=100, **settings)
        .rl_module(model_config=TUPLES if request.param == "tables" else {"fcnet_hiddens": [16]})
        .self_play(save_steps=2 * BATCH)
        .rating(games=2, anchors=["random"], time_share=1)
        .evaluation(evaluation_duration=4)
    )


@pytest.fixture
def stopping():
    """Provide a function that returns an algorithm, and stops it after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda algorithm: stack.callback(algorithm.stop) and algorithm


def step_size(result):
    metrics = learner_metrics(result)
    return metrics.get("default_optimizer_learning_rate", metrics.get("step_size"))


def progress(result):
    """Return the counters, the schedule and the pool."""
    counters = "training_iteration", "num_env_steps_sampled_lifetime"
    pool = result["league"]["num_snapshots"], result["league"]["rated_step"]
    return *(result[key] for key in counters), step_size(result), *pool


def test_every_registered_algorithm_is_among_the_cases():
    assert {config_class.algorithm for config_class, *_ in CASES.values()} == set(ALGORITHMS)


def test_results_have_the_standard_keys_a_moving_schedule_and_a_league(config, stopping):
    algorithm = stopping(config.evaluation(evaluation_interval=2).build_algo())
    results = [algorithm.train() for _ in range(4)]
    assert [progress(result) for result in results] == [
        (1, 1 * BATCH, pytest.approx(0.004), 1, 0),
        (2, 2 * BATCH, pytest.approx(0.003), 2, 2 * BATCH),
        (3, 3 * BATCH, pytest.approx(0.002), 2, 2 * BATCH),
        (4, 4 * BATCH, pytest.approx(0.001), 3, 4 * BATCH),
    ]
    runners = results[-1]["env_runners"]
    assert runners["num_env_steps_sampled"] == BATCH
    assert runners["num_episodes_lifetime"] == sum(
        r["env_runners"]["num_episodes"] for r in results
    )
    assert runners["episode_return_min"] <= runners["episode_return_mean"]
    assert runners["episode_len_max"] >= runners["episode_len_mean"] > 0
    assert results[-1]["learners"]["__all_modules__"]["num_env_steps_trained_lifetime"] > 0
    rating = "elo" if algorithm.plan.game.seats == 2 else "mean_score"
    assert math.isfinite(results[-1]["league"][rating])
    assert ["evaluation" in result for result in results[:2]] == [False, True]
    assert algorithm.evaluate()["env_runners"]["num_episodes"] == 4


def test_callbacks_fire_and_one_that_cannot_is_refused(config, stopping, tmp_path):
    events = []

    class Recording(RLlibCallback):
        def on_algorithm_init(self, **_):
            events.append("init")

        def on_train_result(self, *, result, **_):
            result["mine"] = result["training_iteration"]

        def on_checkpoint_loaded(self, **_):
            events.append("loaded")

    class PerEpisode(RLlibCallback):
        def on_episode_end(self, **_):
            pass

    for bad in (config.copy().callbacks(PerEpisode), config.copy().callbacks(on_episode_end=print)):
        with pytest.raises(InputError, match="on_episode_end would never fire"):
            bad.build_algo()

    saved = stopping(config.build_algo()).save_to_path(tmp_path)
    config.callbacks(Recording, on_evaluate_end=lambda **_: events.append("evaluated"))
    algorithm = stopping(config.build_algo())
    assert algorithm.train()["mine"] == 1
    algorithm.evaluate()
    algorithm.restore_from_path(saved)
    assert events == ["init", "evaluated", "loaded"]


def test_the_module_and_a_saved_snapshot_have_the_latest_weights(config, stopping, tmp_path):
    algorithm = stopping(config.build_algo())
    game, space = algorithm.plan.game, algorithm.get_module().observation_space
    batch = {"obs": torch.as_tensor(np.stack([space.low] * 2))}

    def values():
        module = algorithm.get_module()
        assert isinstance(module, RLModule)
        return module.forward_exploration(batch)["vf_preds"].tolist()

    before, weights = values(), copy.deepcopy(algorithm.get_weights())
    algorithm.train()
    assert values() != before
    algorithm.save_snapshot(path := tmp_path / "policy.safetensors")
    assert load(str(path), game).checksum == algorithm.get_player().checksum
    with pytest.raises(InputError, match="the keys that get_weights"):
        algorithm.set_weights(weights["default_policy"])
    algorithm.set_weights(weights)
    assert values() == before


@pytest.mark.slow
@pytest.mark.parametrize("way", ["from_checkpoint", "restore_from_path"])
def test_a_run_that_is_restored_halfway_goes_on_as_one_that_was_not(
    config, stopping, tmp_path, way
):
    original = stopping(config.build_algo())
    halfway = [original.train() for _ in range(3)][-1]
    path = original.save_to_path(tmp_path)
    if way == "from_checkpoint":
        restored = stopping(Algorithm.from_checkpoint(path))
    else:
        (restored := stopping(config.build_algo())).restore_from_path(path)

    assert same_arrays(restored.get_tensors(), original.get_tensors())
    assert same_arrays(restored.replay_buffer.contents(), original.replay_buffer.contents())
    assert restored.capture().encode()[0] == original.capture().encode()[0]
    assert restored.league.metrics() == halfway["league"]
    for _ in range(2):
        ours, theirs = restored.train(), original.train()
        assert progress(ours) == progress(theirs)
    episodes = ours["env_runners"]["num_episodes_lifetime"]
    assert episodes == restored.games >= halfway["env_runners"]["num_episodes_lifetime"]
    assert ours["time_total_s"] > halfway["time_total_s"]
    assert restored.league.pool.steps == original.league.pool.steps


@pytest.mark.slow
def test_tune_runs_it_to_a_stop_criterion_and_its_checkpoint_loads(config, stopping, tmp_path):
    run = tune.RunConfig(
        storage_path=str(tmp_path),
        stop={"num_env_steps_sampled_lifetime": 2 * BATCH},
        checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=True),
        verbose=0,
    )
    config.training(gamma=tune.grid_search([0.5]))
    (trial,) = tune.Tuner(config.algo_class, param_space=config, run_config=run).fit()
    assert trial.error is None
    assert progress(trial.metrics) == (2, 2 * BATCH, pytest.approx(0.003), 2, 2 * BATCH)
    restored = stopping(Algorithm.from_checkpoint(trial.checkpoint.path))
    assert (restored.config.gamma, restored.train()["training_iteration"]) == (0.5, 3)
