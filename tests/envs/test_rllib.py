"""Tests of the games as environments for RLlib's stock algorithms."""

import numpy as np
import pytest
import torch
from ray.rllib.algorithms.ppo import PPO, PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.tune.registry import ENV_CREATOR, _global_registry

from sparring.envs import InputError, make
from sparring.envs.registry import GAMES, find_game
from sparring.envs.rllib import MaskedPPOModule, register

PIECES = {"rules": "king-capture", "encoding": "pieces", "shaping": True, "max_plies": 9}


@pytest.fixture
def make_flat_env():
    register()
    return lambda name, **options: _global_registry.get(ENV_CREATOR, name)(options)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*Overriding environment rllib")
@pytest.mark.parametrize(("name", "options"), [*((name, {}) for name in GAMES), ("chess", PIECES)])
def test_stock_ppo_trains_and_takes_no_masked_action(name, options, local_ray, tmp_path):
    class TidyPPO(PPO):
        def _setup_logdir(self):
            self._logdir = str(tmp_path)  # and not under ~/ray_results

    def check_actions(*, samples, **_):
        for sample in samples:
            for episode in sample.agent_episodes.values() if game.seats == 2 else [sample]:
                for step in range(len(episode)):
                    mask = episode.get_observations(step)[-game.action_count :]
                    allowed.append(mask[episode.get_actions(step)])

    register()
    game, allowed = find_game(name, **options), []
    config = (
        PPOConfig()
        .environment(name, env_config=options)
        .env_runners(num_env_runners=0)
        .rl_module(
            rl_module_spec=RLModuleSpec(MaskedPPOModule), model_config={"fcnet_hiddens": [8]}
        )
        .training(train_batch_size_per_learner=64, minibatch_size=32, num_epochs=1)
        .callbacks(on_sample_end=check_actions)
        .debugging(seed=0, log_sys_usage=False)
    )
    policy = "shared" if game.seats == 2 else "default_policy"
    if game.seats == 2:
        config.multi_agent(policies={policy}, policy_mapping_fn=lambda *_, **__: policy)
    algorithm = TidyPPO(config)
    try:
        before = [weights.clone() for weights in algorithm.get_module(policy).parameters()]
        result = algorithm.train()
        assert not all(map(torch.equal, before, algorithm.get_module(policy).parameters()))
    finally:
        algorithm.stop()
    assert np.isfinite(result["learners"][policy]["total_loss"])
    assert len(allowed) >= 60
    assert all(allowed)


@pytest.mark.parametrize("phase", ["inference", "exploration", "train"])
def test_the_module_gives_masked_actions_zero_probability(make_flat_env, phase):
    env = make_flat_env("tetris")
    observation, info = env.reset(seed=0)
    spec = RLModuleSpec(MaskedPPOModule, env.observation_space, env.action_space, model_config={})
    outputs = getattr(spec.build(), f"forward_{phase}")(
        {Columns.OBS: torch.tensor(observation[None])}
    )
    probs = outputs[Columns.ACTION_DIST_INPUTS].softmax(dim=1)[0]
    assert (probs > 0).tolist() == info["action_mask"].tolist()
    assert not probs.all()


def test_an_observation_is_the_scaled_one_and_then_the_mask(make_flat_env):
    observation, info = make("2048").reset(seed=3)
    env = make_flat_env("2048")
    row, _ = env.reset(seed=3)
    assert row in env.observation_space
    assert row.tolist() == [*observation.ravel() / 255, *info["action_mask"]]


def test_only_the_mover_sees_the_game_until_both_get_the_result(make_flat_env):
    env = make_flat_env("forest")
    observations, _ = env.reset(seed=0)
    for ply, cell in enumerate([0, 4, 1, 5, 2, 6, 3]):
        assert list(observations) == [f"player_{ply % 2}"]
        observations, rewards, terminations, truncations, infos = env.step(
            dict.fromkeys(observations, cell)
        )
    assert list(observations) == ["player_0", "player_1"]
    assert rewards == {"player_0": 1, "player_1": -1}
    assert (terminations["__all__"], truncations["__all__"]) == (True, False)
    assert infos["player_1"] == {"ending": "four in a line", "result": -1}


def test_both_bets_are_needed(make_flat_env):
    env = make_flat_env("betting", chips=3)
    assert env.reset()[0]["player_1"].tolist() == [1, 1, 0, 0, 0, 1, 1, 1, 1]
    with pytest.raises(ValueError, match="An action must be"):
        env.step({"player_0": 1})


def test_a_bad_option_is_explained(make_flat_env):
    with pytest.raises(InputError, match="Did you mean 'chips'"):
        make_flat_env("betting", chip=3)
