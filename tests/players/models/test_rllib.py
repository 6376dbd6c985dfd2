"""Policies that RLlib's stock algorithms have trained, as players."""

import gymnasium
import numpy as np
import pytest
import torch
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.algorithms.sac import SACConfig
from ray.rllib.connectors.env_to_module import FlattenObservations, MeanStdFilter
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv
from ray.tune import register_env

from sparring.envs import InputError, make
from sparring.envs.rllib import MaskedPPOModule, _make_env, register
from sparring.jobs.files import files_for
from sparring.league import tournament
from sparring.players import load
from sparring.trainers import exploit

pytestmark = pytest.mark.usefixtures("local_ray")

CART_POLE = "gymnasium:CartPole-v1"


def checkpoint(config, folder, iterations=0, **model):
    config = config.env_runners(num_env_runners=0).debugging(seed=0, log_level="ERROR")
    algorithm = config.rl_module(model_config={"fcnet_hiddens": [16], **model}).build_algo()
    for _ in range(iterations):
        algorithm.train()
    modules = algorithm.env_runner.module
    algorithm.save_to_path(folder)
    algorithm.stop()
    torch.use_deterministic_algorithms(False)  # which RLlib's seeding turns on for the process
    return f"rllib:{folder}", modules


def stock_probs(module, observation):
    outputs = module.forward_inference(
        {"obs": torch.tensor(observation[None], dtype=torch.float32)}
    )
    return outputs["action_dist_inputs"][0].softmax(0).detach().numpy()


@pytest.mark.slow
def test_a_stock_policy_plays_a_tournament_and_is_exploited(tmp_path):
    register()
    config = (
        PPOConfig()
        .environment("betting", env_config={"chips": 6, "matches": 3})
        .multi_agent(policies={"one", "two"}, policy_mapping_fn=lambda *_, **__: "one")
        .rl_module(rl_module_spec=RLModuleSpec(MaskedPPOModule))
        .training(train_batch_size_per_learner=256, num_epochs=2, lr=0.01)
    )
    game, (both, modules) = "betting:chips=6,matches=3", checkpoint(config, tmp_path / "ppo", 1)
    with pytest.raises(InputError, match="Add ,module= and one of: "):
        load(both, game)
    spec = f"{both},module=one,sample=true,name=stock"
    (env := make(game)).reset()
    agent, observations = env.agents[0], _make_env("betting", {"chips": 6, "matches": 3}).reset()[0]
    expected = stock_probs(modules["one"], observations[agent])
    assert load(spec, game).probabilities(env, agent) == pytest.approx(expected, abs=1e-6)

    cup = tournament(game, [spec, "table"], games=200, workers=1, home=tmp_path)
    assert (cup.players[0].name, cup["stock"].games) == ("table", 200)
    with pytest.raises(InputError, match=r"runs code\. If you trust that, name it again"):
        tournament(game, ["random"], out=cup.folder, add=True, home=tmp_path)
    grown = tournament(game, [spec, "random"], out=cup.folder, add=True, workers=0, home=tmp_path)
    assert grown.games == 600
    found = exploit(
        game,
        spec,
        {"steps": 200_000, "ppo.batch_size": 2_048},
        games=2_000,
        workers=0,
        home=tmp_path,
    )
    assert 0.15 < found.low < found.exploitability

    shipped = files_for({"game": game, "players": [spec], "book": None}, [])
    assert any(name.endswith("rl_module/one/class_and_ctor_args.pkl") for name in shipped)


def test_observations_that_rllib_flattened_are_flattened_alike(tmp_path):
    game = "pettingzoo:classic/tictactoe-v3"
    register_env("noughts", lambda _: PettingZooEnv(make(game)))
    config = (
        PPOConfig()
        .environment("noughts")
        .multi_agent(policies={"both"}, policy_mapping_fn=lambda *_, **__: "both")
        .env_runners(env_to_module_connector=lambda *_, **__: FlattenObservations(multi_agent=True))
    )
    spec, modules = checkpoint(config, tmp_path)
    (env := make(game)).reset()
    env.step(4)
    seen = env.last()[0]
    flat = gymnasium.spaces.flatten(env.observation_space(env.agent_selection), seen)
    legal = stock_probs(modules["both"], flat) * seen["action_mask"]
    probs = load(f"{spec},sample=true", game).probabilities(env)
    assert probs == pytest.approx(legal / legal.sum(), abs=1e-6)


def test_one_of_our_games_keeps_its_order_when_it_is_flattened(tmp_path):
    register()
    config = PPOConfig().environment("2048")
    config.env_runners(env_to_module_connector=lambda *_, **__: FlattenObservations())
    spec, module = checkpoint(config, tmp_path)
    (env := make("2048")).reset(seed=0)
    seen = _make_env("2048", {}).reset(seed=0)[0]
    legal = stock_probs(module, seen) * seen[-4:]
    probs = load(f"{spec},sample=true", "2048").probabilities(env)
    assert probs == pytest.approx(legal / legal.sum(), abs=1e-6)


def test_a_discrete_sac_has_a_policy(tmp_path):
    spec, module = checkpoint(SACConfig().environment("CartPole-v1"), tmp_path)
    seen, info = (env := make(CART_POLE)).reset(seed=0)
    probs = load(f"{spec},sample=true", CART_POLE).probabilities(env, observation=seen, info=info)
    assert probs == pytest.approx(stock_probs(module, seen), abs=1e-6)


def test_a_dqn_takes_its_best_action_and_fits_only_its_game(tmp_path):
    spec, module = checkpoint(DQNConfig().environment("CartPole-v1"), tmp_path)
    env, player = make(CART_POLE), load(spec, CART_POLE)
    observations = np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32)
    expected = module.forward_inference({"obs": torch.tensor(observations)})["actions"].tolist()
    env.reset()
    assert [player.act(env, observation=seen, info={}) for seen in observations] == expected
    with pytest.raises(InputError, match="Leave out sample"):
        load(f"{spec},sample=true", CART_POLE)
    with pytest.raises(InputError, match=r"needs Discrete\(16\)"):
        load(spec, "forest")


def test_a_policy_that_would_be_fed_wrongly_is_refused(tmp_path):
    config = PPOConfig().environment("CartPole-v1")
    recurrent, _ = checkpoint(config.copy(), tmp_path / "lstm", use_lstm=True)
    config.env_runners(env_to_module_connector=lambda *_, **__: MeanStdFilter())
    filtered, _ = checkpoint(config, tmp_path / "filtered")
    for spec, message in [
        (recurrent, "recurrent"),
        (filtered, "the connector MeanStdFilter"),
        (f"{filtered}/learner_group/learner/rl_module/default_policy", "MeanStdFilter"),
        (f"rllib:{tmp_path}", "has no RLModule"),
        ("rllib:absent", "There is no folder"),
    ]:
        with pytest.raises(InputError, match=message):
            load(spec, CART_POLE)
