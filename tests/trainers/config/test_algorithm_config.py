"""A Python config says what a YAML config says, and ignores nothing."""

import pytest
from ray import tune
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

from sparring.envs import InputError
from sparring.trainers.config.files import read_config, shipped
from sparring.trainers.config.schema import resolve
from sparring.trainers.rllib import SelfPlayDQNConfig, SelfPlayPPOConfig
from support.runs import SHORT, learner_metrics


def ppo():
    return SelfPlayPPOConfig().environment("forest")


@pytest.mark.parametrize("name", shipped())
def test_a_shipped_config_is_the_same_in_python(name):
    settings = resolve({"game": "forest", "workers": 0, "device": "cpu"} | read_config(name))
    config_class = settings.hyperparameters.algorithm_class(settings).config_class
    config = config_class.from_settings(settings)
    config.validate()
    again = config.to_settings()
    assert again.model_dump(exclude={"game"}) == settings.model_dump(exclude={"game"})
    assert again.game.partition(":")[0] == settings.game.partition(":")[0]


def test_rllibs_names_are_honoured():
    config = (
        SelfPlayPPOConfig()
        .environment("betting", env_config={"chips": 8})
        .env_runners(num_env_runners=3, num_envs_per_env_runner=32)
        .learners(num_learners=2)
        .training(lr=0.01, gamma=0.9, lambda_=0.8, clip_param=0.3, grad_clip=None, num_epochs=5)
        .training(entropy_coeff=[[0, 0.1], [100, 0]], vf_loss_coeff=2)
        .training(train_batch_size_per_learner=500, minibatch_size=50)
        .rl_module(model_config=DefaultModelConfig(fcnet_hiddens=[8, 4]))
        .debugging(seed=7)
    )
    config.validate()
    section = {"learning_rate": 0.01, "gamma": 0.9, "gae_lambda": 0.8, "clip": 0.3, "epochs": 5}
    section |= {"max_grad_norm": None, "entropy": [[0, 0.1], [100, 0]], "value_weight": 2}
    section |= {"batch_size": 1000, "minibatch_size": 100}
    values = {"game": "betting:chips=8", "workers": 3, "games_per_runner": 32, "num_learners": 2}
    values |= {"seed": 7, "device": "cpu", "network.hidden": [8, 4], "ppo": section}
    assert config.to_settings() == resolve(values)


def test_dqn_takes_rllibs_names_too():
    config = SelfPlayDQNConfig().environment("forest")
    config.training(double_q=False, tau=0.5, replay_buffer_config={"capacity": 9_000}, n_step=2)
    dqn = config.to_settings().dqn
    assert (dqn.double, dqn.target_rate, dqn.capacity, dqn.n_step) == (False, 0.5, 9_000, 2)
    with pytest.raises(InputError, match=r"replay_buffer_config\.type"):
        config.training(replay_buffer_config={"type": "PrioritizedEpisodeReplayBuffer"})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c.training(use_kl_loss=True), "cannot honour use_kl_loss=True"),
        (lambda c: c.training(entropy_coef=0), "Did you mean 'entropy_coeff'"),
        (lambda c: c.training(grad_clip_by="value"), "grad_clip_by"),
        (lambda c: c.training(lr=-1), "at least 0"),
        (lambda c: c.training(lr={0: 0.1, 1: 0}), "which has no end"),
        (lambda c: c.env_runners(batch_mode="complete_episodes"), "batch_mode"),
        (lambda c: c.env_runners(env_to_module_connector=print), "env_to_module_connector"),
        (lambda c: c.environment(clip_rewards=True), "clip_rewards"),
        (lambda c: c.multi_agent(policies={"a", "b"}), "policies"),
        (lambda c: c.evaluation(evaluation_num_env_runners=1), "evaluation_num_env_runners"),
        (lambda c: c.evaluation(evaluation_config={"env": "chess"}), "only explore"),
        (lambda c: c.rl_module(model_config={"fcnet_activation": "tanh"}), "fcnet_activation"),
        (lambda c: c.rl_module(model_config={"use_lstm": True}), "use_lstm"),
        (lambda c: c.learners(learner_class=object), "learner_class"),
        (lambda c: c.self_play(widnow=5), "Did you mean 'self_play.window'"),
        (lambda c: c.update_from_dict({"lrr": 1}), "'lrr'"),
        (lambda c: c.environment(None), "has no game"),
    ],
)
def test_what_cannot_be_honoured_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        change(ppo()).build_algo()


@pytest.mark.slow
def test_under_tune_a_trial_says_what_was_refused(local_ray, tmp_path):
    config, run = ppo().rating(anchors=["tabel"]), tune.RunConfig(storage_path=str(tmp_path))
    (trial,) = tune.Tuner(config.algo_class, param_space=config, run_config=run).fit()
    assert "Did you mean 'table'" in str(trial.error)
    assert "AttributeError" not in str(trial.error)


def test_a_budget_moves_schedules_and_phases_and_ends_the_run(local_ray, tmp_path):
    changes = {"steps": 8_000, "ppo.learning_rate": {0: 0.008, 1: 0}, "exploiters.main": 0.5}
    changes |= {"phases": [{"steps": 3_000}, {"baselines": {"random": 1}}]}
    algorithm = SelfPlayPPOConfig.from_yaml("forest", SHORT | changes).build_algo()
    results = [algorithm.train() for _ in range(2)]
    restored = Algorithm.from_checkpoint(algorithm.save_to_path(tmp_path))
    assert restored.state.exploiters.keys() == algorithm.state.exploiters.keys() != set()
    while not results[-1]["done"]:
        results.append(restored.train())
    rates, phases = ([learner_metrics(r)[k] for r in results] for k in ("learning_rate", "phase"))
    assert rates == sorted(set(rates), reverse=True)
    assert (phases[0], phases[-1]) == (0, 1)
    assert results[-1]["league"]["rated_step"] == results[-1]["num_env_steps_sampled_lifetime"]
    algorithm.stop()
    restored.stop()


def small():
    config = ppo().training(train_batch_size=200).rl_module(model_config={"hidden": [8]})
    return config.env_runners(num_envs_per_env_runner=8).rating(games=2)


def test_a_budget_ends_an_iteration_early_and_training_can_go_on_past_it(local_ray):
    config = small().training(steps=400).reporting(min_sample_timesteps_per_iteration=3_000)
    algorithm = config.build_algo()
    results = [algorithm.train() for _ in range(2)]
    assert [result["num_env_steps_sampled_lifetime"] for result in results] == [400, 600]
    assert algorithm.league.pool.steps == [0, 400]
    algorithm.stop()
    with pytest.raises(InputError, match="has been stopped"):
        algorithm.train()


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: small().rl_module(model_config={"hidden": [4]}), r"network\.hidden is \(4,\)"),
        (lambda: small().environment("betting"), "game is betting"),
        (lambda: SelfPlayDQNConfig().environment("forest").rating(games=2), "algorithm is dqn"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused_and_harms_nothing(
    local_ray, tmp_path, other, message
):
    algorithm, donor = small().self_play(save_steps=1).build_algo(), other().build_algo()
    algorithm.train()
    with pytest.raises(InputError, match=message):
        algorithm.restore_from_path(donor.save_to_path(tmp_path))
    algorithm.train()
    assert algorithm.league.pool.steps == [0, 200, 400]
    algorithm.stop()
    donor.stop()


@pytest.mark.slow
def test_tune_restores_an_experiment(local_ray, tmp_path):
    config = small()
    run = tune.RunConfig("sweep", str(tmp_path), stop={"training_iteration": 1}, verbose=0)
    tune.Tuner(config.algo_class, param_space=config, run_config=run).fit()
    (trial,) = tune.Tuner.restore(str(tmp_path / "sweep"), config.algo_class).fit()
    assert trial.metrics["num_env_steps_sampled_lifetime"] == 200
