"""RLlib's `MultiAgentEnv` and the names from its `register_env`, as games."""

import json
import re
from pathlib import Path

import gymnasium
import numpy as np
import pettingzoo
import pytest
from ray.rllib.env.env_context import EnvContext
from ray.rllib.env.multi_agent_env import make_multi_agent
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv, PettingZooEnv
from ray.rllib.examples.envs.classes.multi_agent import (
    guess_the_number_game,
    rock_paper_scissors,
    tic_tac_toe,
)
from ray.tune import register_env

from sparring.core.user_code.loading import load_object
from sparring.envs import InputError, make
from sparring.envs.games.forest.game import Forest
from sparring.envs.registry import find_game, game_spec
from sparring.envs.wrappers.trials import env_trials
from sparring.league import tournament
from sparring.league.evaluation import evaluate
from sparring.players import load
from sparring.trainers import train
from support import rllib_envs, user_file
from support.manual import STONES
from support.positions import batch_after, turns_of
from support.runs import SHORT, python, untrained

FILE = rllib_envs.__file__
AUCTION = f"{FILE}:Auction"
RPS = f"{rock_paper_scissors.__file__}:RockPaperScissors"


@pytest.fixture(autouse=True)
def _few_trials(monkeypatch):
    monkeypatch.setattr(env_trials, "SLOW_STEP_SECONDS", 0)
    monkeypatch.setattr(env_trials, "GRACE_SECONDS", 100)


def play(spec, *steps):
    """Return a batch of one game after these joint actions, and who was to act before each."""
    batch, acting = batch_after(spec), []
    for actions in steps:
        acting.append(batch.pending_decisions()[1].tolist())
        batch.step(np.array([actions]))
    return batch, acting


@pytest.mark.parametrize("style", ["possible_agents", "agents", "spaces", "methods", "old"])
def test_whoever_has_an_observation_acts_and_anyone_may_be_paid(style):
    batch, acting = play(f"{AUCTION},style={style}", [2, 0], [0, 1], [1, 2])
    assert acting == [[0], [1], [0, 1]]
    assert (batch.drivers[0].returns, batch.scores[0]) == ([1 + 1, 2 + 2], -1)
    assert (batch.ending(0), batch.game.simultaneous, batch.game.notes) == ("terminated", True, [])


def test_masks_come_from_each_agents_info():
    assert turns_of(play(AUCTION, [0, 0], [0, 0])[0]).legal.tolist() == [[0, 1], [1, 2]]


def test_a_step_in_which_nobody_acts_is_passed_over_with_its_rewards():
    batch, acting = play(f"{AUCTION},ending=idle", [2, 0], [0, 1], [1, 2])
    assert (batch.over[0], batch.drivers[0].returns, len(acting)) == (True, [12, 4], 3)


@pytest.mark.parametrize(
    ("ending", "terminated", "final"),
    [
        ("truncated", [False, False], {0: 3, 1: 3}),
        ("unobserved", [False, False], {0: 2, 1: 2}),
        ("each", [True, False], {1: 3}),
    ],
)
def test_a_truncated_agent_keeps_an_observation_to_bootstrap_from(ending, terminated, final):
    batch, rows = play(f"{AUCTION},ending={ending}", [0, 0], [0, 0], [1, 1])[0], np.array([0])
    assert (batch.ending(0), batch.terminated_seats(rows).tolist()) == ("truncated", [terminated])
    turns = turns_of(batch.untruncated(rows))
    assert dict(zip(turns.seats, turns.observations.argmax(1), strict=True)) == final


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("style=undeclared", "must set possible_agents"),
        ("style=no_spaces", "must set observation_spaces"),
        ("style=nine", "it has 9 agents"),
        ("ending=never", "does not set '__all__'"),
        ("ending=stranger", r"keys among \['a', 'b'\]"),
    ],
)
def test_a_broken_interface_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        find_game(f"{AUCTION},{options}")


@pytest.mark.parametrize("name", ["Auction", "from_config", "from_keywords"])
def test_options_arrive_as_a_config_or_as_keywords_and_may_be_popped(name):
    game = find_game(f"{FILE}:{name},style=old,step_limit=9")
    assert [make(game.spec).options for _ in range(2)] == [{"style": "old"}] * 2


def test_a_config_parameter_of_another_library_is_still_a_keyword():
    assert make(f"{FILE}:Configured").config is None
    assert make(f'{FILE}:Configured,config={{"a": 1}}').config == {"a": 1}
    assert make(f"{FILE}:Configured,a=1").config.worker_index == 0


def test_rllibs_examples_are_games():
    assert (find_game(RPS).action_count, find_game(RPS).simultaneous) == (3, True)
    assert find_game(f"{RPS},sheldon_cooper_mode=true").action_count == 5
    guessing = f"{guess_the_number_game.__file__}:GuessTheNumberGame,max_steps=2"
    assert play(guessing, [1, 0], [0, 0], [0, 0])[0].ending(0) == "truncated"
    game = find_game(game_spec(tic_tac_toe.TicTacToe, {}))
    assert (game.spec, game.simultaneous, game.opening_steps) == ("rllib:TicTacToe", False, 2)
    assert evaluate(load("mcts:40", game), games=20)["score_vs_random"] > 0.8


def test_a_time_limit_in_make_multi_agent_is_a_truncation():
    carts = make_multi_agent(lambda _: gymnasium.make("CartPole-v1", max_episode_steps=2))
    batch, _ = play(game_spec(carts, {"num_agents": 2}), [0, 1], [1, 0])
    assert (batch.ending(0), batch.drivers[0].returns) == ("truncated", [2, 2])


@pytest.mark.parametrize("subclassed", [False, True])
@pytest.mark.parametrize(
    ("wrapper", "kind", "env_id"),
    [
        (PettingZooEnv, "aec", "classic/tictactoe-v3"),
        (ParallelPettingZooEnv, "parallel", "classic/rps-v2"),
    ],
)
def test_a_wrapped_pettingzoo_game_is_the_same_game(wrapper, kind, env_id, subclassed, tmp_path):
    cls = type("Subclass", (wrapper,), {}) if subclassed else wrapper
    register_env("wrapped", lambda _: cls(pettingzoo.make(kind, env_id)))
    wrapped, plain = (
        tournament(game, ["random", "mcts:2"], games=4, out=tmp_path / str(n), workers=0)
        for n, game in enumerate(["wrapped", f"pettingzoo:{env_id}"])
    )
    records = [json.loads(r.exports[-1].read_text())["records"] for r in (wrapped, plain)]
    assert records[0] == records[1]


def test_act_takes_the_dictionaries_of_the_last_step():
    env, player = make(AUCTION), load("mcts:50", AUCTION)
    env.reset()
    observations, *_, infos = env.step({"a": 0})
    assert player.act(env, observation=observations, info=infos) in env.action_spaces["b"]
    observations, *_, infos = env.step({"b": 0})
    first, second = (player.act(env, a, observation=observations, info=infos) for a in "ab")
    assert (first in (0, 1), second) == (True, 2)  # a loses with either
    with pytest.raises(InputError, match="needs observation="):
        player.act(env, "a")


def test_a_registered_name_gets_an_env_context_and_may_be_registered_again():
    register_env("corridor", lambda config: user_file.Corridor(config.get("length", 4)))
    game = find_game("corridor,length=6")
    assert (game.spec, game.observation_space.shape) == ("rllib:corridor,length=6", (7,))
    register_env("corridor", rllib_envs.Configured)
    assert find_game(game.spec).observation_space.shape == (1,)
    assert isinstance(config := make(game.spec).config, EnvContext)
    assert config == {"length": 6}
    with pytest.raises(InputError, match="Did you mean 'corridor'"):
        find_game("coridor")


def test_a_built_in_game_keeps_its_name():
    register_env("2048", rllib_envs.Configured)
    assert (find_game("2048").name, game_spec("2048", {})) == ("2048", "2048")
    assert find_game("rllib:2048").action_count == 2


@pytest.mark.slow
def test_a_registered_game_trains_on_a_remote_runner(trained, home):
    register_env("auction", lambda config: load_object(AUCTION)(config))
    changes = {"game": "auction", "workers": 1, "steps": 8000, "ppo.learning_rate": 0.01}
    train("ppo", SHORT | changes, home=home)
    player = load("ppo", "auction", home=home)
    assert player.choose(turns_of(play("auction", [0, 0], [0, 0])[0])).tolist() == [1, 2]


@pytest.mark.slow
def test_a_name_works_before_ray_starts_and_on_the_workers_of_every_later_ray(tmp_path):
    code = """
import gymnasium, ray
from ray.tune import register_env
from sparring.league import tournament

def play(game, workers):
    out = f"{game}{workers}"
    return tournament(game, ["random"], games=4, out=out, workers=workers).players

for name in ("first", "second"):
    register_env(name, lambda config: gymnasium.make("CartPole-v1"))
here = play("first", 0)
print(ray.is_initialized(), here == play("first", 1), here == play("second", 1))
"""
    assert python(code, cwd=tmp_path).splitlines()[-1] == "False True True"


def test_stored_files_open_without_the_name_or_ray(tmp_path):
    register_env("stored", rllib_envs.Auction)
    untrained("stored").write(tmp_path / "net.safetensors")
    tournament("stored", ["random", "mcts:2"], games=2, out=tmp_path / "out", workers=0)
    code = """
import sys
from pathlib import Path
from sparring.envs import make
try:
    make("rllib:stored")
except ValueError as error:
    print(error, {"ray", "torch"} & set(sys.modules))
from sparring.league.report import write_report
from sparring.league.store.database import Store
from sparring.players.snapshots.snapshot import Snapshot
write_report(Store(Path.cwd() / "out"))
print(Snapshot.peek(Path("net.safetensors")).game.spec)
"""
    refusal, spec = python(code, cwd=tmp_path).splitlines()
    assert refusal.endswith("register_env('stored', creator) in the same program. set()")
    assert spec == "rllib:stored"


@pytest.mark.parametrize(
    ("env", "config", "spec"),
    [
        ("betting:chips=8", {"chips": np.int64(9)}, "betting:chips=9"),
        (Forest, {}, "forest"),
        ("CartPole-v1", {}, "gymnasium:CartPole-v1"),
        ("gymnasium:FrozenLake,a=1", {"b": ("x,y",)}, 'gymnasium:FrozenLake-v1,a=1,b=["x,y"]'),
        ("sparring.envs:Tetris-v0", {}, "gymnasium:sparring.envs:Tetris-v0"),
        ("game.py:Game", {"size": "3"}, '{cwd}/game.py:Game,size="3"'),
        (rllib_envs.Auction, {"style": "old"}, "rllib:Auction,style=old"),
        ("support.rllib_envs.Auction", {}, "rllib:Auction"),
    ],
)
def test_game_spec_names_what_rllib_was_given_without_playing(env, config, spec, monkeypatch):
    monkeypatch.setattr(env_trials, "_TrialPlayer", None)
    spec = spec.replace("{cwd}", str(Path.cwd()))
    assert game_spec(env, config) == game_spec(spec, config) == game_spec(spec, {}) == spec


def test_game_spec_takes_a_registered_name_and_any_kind_of_class(tmp_path):
    register_env("CartPole-v0", rllib_envs.Configured)
    assert game_spec("CartPole-v0", {"a": 1}) == "rllib:CartPole-v0,a=1"
    assert make(game_spec(user_file.Corridor, {"length": 7})).length == 7
    assert make(game_spec(rllib_envs.Configured, {})).config == {}
    (tmp_path / "stones.py").write_text(STONES)
    source = f"{tmp_path}/stones.py:Stones"
    assert game_spec(load_object(source), {"stones": 5}) == f"{source},stones=5"


@pytest.mark.parametrize(
    ("env", "config", "message"),
    [
        ("CartPole-v1", {"reward": len}, r"env_config\['reward'\] must be plain data"),
        ("CartPole-v1", {"table": [{1: 2}]}, "must be plain data"),
        ("CartPole-v1", {"a,b": 1}, "must be a name"),
        ("forrest", {}, "Did you mean 'forest'"),
        ("rllib:missing", {}, "no environment is registered"),
        (lambda config: None, {}, "register_env"),
        (None, {}, "name or class"),
        (type("Local", (Forest,), {"__qualname__": "f.Local"}), {}, "top level"),
    ],
)
def test_game_spec_refuses_with_the_reason(env, config, message):
    with pytest.raises(InputError, match=message):
        game_spec(env, config)


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "your-own.md").read_text()
    (code,) = re.findall(r"```python\n(from ray.*?)```", manual, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    exec(code, names := {})
    assert names["result"].games == 10
