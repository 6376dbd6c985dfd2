"""Users' Gymnasium and PettingZoo environments, as games."""

import re
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from sparring.envs import InputError, make
from sparring.envs.registry import find_game
from sparring.league import tournament
from sparring.league.evaluation import evaluate
from sparring.players import load
from sparring.trainers import train
from support import user_file
from support.positions import batch_after, turns_of
from support.runs import SHORT, SHORT_DQN, python, untrained

FILE = user_file.__file__
CONNECT_FOUR = "pettingzoo:classic/connect_four-v3"


@pytest.mark.parametrize(
    "written", ["classic/connect_four_v3", "connect_four", "pettingzoo.classic.connect_four_v3"]
)
def test_an_id_may_be_written_in_any_usual_way(written):
    assert find_game(f"pettingzoo:{written}").spec == CONNECT_FOUR


def test_an_id_means_its_plainest_and_newest_form():
    assert find_game("gymnasium:CartPole").spec == "gymnasium:CartPole-v1"
    assert find_game("pettingzoo:rps").simultaneous


def test_an_option_may_hold_commas():
    game = find_game('gymnasium:FrozenLake-v1,desc=["SF","FG"],map_name="4,4"')
    assert game.arguments == {"desc": ["SF", "FG"], "map_name": "4,4"}
    assert find_game(game.spec) == game


def test_options_reach_the_environment_and_come_back_in_the_spec():
    game = find_game(f"{FILE}:Corridor,length=7,step_limit=9")
    assert (game.observation_space.shape, game.step_limit) == ((8,), 9)
    assert find_game(game.spec) == game
    assert make(game.spec).length == 7
    tetris = find_game("gymnasium:sparring.envs:Tetris-v0,num_cols=5")
    assert evaluate(load("random", tetris), games=20)["mean_steps"] > 5  # its mask is transposed


def test_masks_come_from_the_observation_or_the_info():
    assert turns_of(batch_after(CONNECT_FOUR, [2] * 6)).legal.tolist() == [[0, 1, 3, 4, 5, 6]]
    assert turns_of(batch_after(f"{FILE}:Corridor")).masks.tolist() == [[False, True, True]]
    assert turns_of(batch_after(f"{FILE}:Lottery")).legal.tolist() == [[2, 5]]
    assert turns_of(batch_after(f"{FILE}:Twice")).legal.tolist() == [[0, 1]]


@pytest.mark.parametrize(("moves", "result"), [([1, 1, 1], 1), ([1, 0, 1], 0), ([0, 1, 2], -1)])
def test_the_higher_return_wins(moves, result):
    batch = batch_after(f"{FILE}:Twice", moves)
    assert (batch.over[0], batch.scores[0], batch.ending(0)) == (True, result, "terminated")


def test_a_game_without_an_end_is_cut_off_and_can_be_observed():
    batch = batch_after(f"{FILE}:Corridor,step_limit=3", [2, 1, 1])
    assert (batch.truncated[0], batch.scores[0], batch.ending(0)) == (True, -1.5, "truncated")
    assert turns_of(batch.untruncated(np.array([0]))).observations.tolist() == [[0, 1, 0, 0, 0]]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("gymnasium:Pendulum-v1", "its actions are a Box"),
        ("gymnasium:CartPole-v1,colour=red", "unexpected keyword argument 'colour'"),
        ("gymnasium:no_such_package:Env-v0", "No module named"),
        ("pettingzoo:classic/conect_four-v3", "Did you mean 'classic/connect_four-v3'"),
        ("missing.py:make", "No such file"),
        (FILE, "file.py:name"),
        (f"{FILE}:Coridor", "Did you mean 'Corridor'"),
        (f"{FILE}:nothing", "it is a NoneType"),
        (f"{FILE}:always_the_same", "a new environment at each call"),
        (f"{FILE}:Hunt,agents=abcdefghi", "it has 9 agents"),
        (f"{FILE}:Corridor,fault=short", "has 2 entries, and there are 3 actions"),
        (f"{FILE}:Corridor,fault=empty", "leaves no action"),
        (f"{FILE}:Corridor,fault=nan", "reward is not finite"),
        (f"{FILE}:Corridor,fault=old", "expected 5, got 4"),
        (f"{FILE}:Corridor,fault=bare", r"must return \(observation, info\)"),
        (f"{FILE}:Corridor,fault=other", r"KeyError: 'other' \(user_file.py, line \d+\)"),
        (f"{FILE}:Corridor,step_limit=0", "step_limit"),
    ],
)
def test_what_cannot_be_taken_is_refused_with_the_reason(spec, message):
    with pytest.raises(InputError, match=message) as refusal:
        find_game(spec)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(("moves", "answer"), [([0, 6, 1, 6, 2, 5], 3), ([4, 0, 4, 1, 4], 4)])
def test_search_wins_and_blocks_in_an_environment_that_pickles_by_remaking(moves, answer):
    env = make(CONNECT_FOUR)
    env.reset()
    for move in moves:
        env.step(move)
    board = list(env.unwrapped.board)
    assert load("mcts:250", CONNECT_FOUR).act(env) == answer
    assert env.unwrapped.board == board


def test_search_plays_every_interface_and_sees_no_future_draw():
    assert evaluate(load("mcts:60", f"{FILE}:Corridor"), games=4)["mean_score"] > -3.5
    assert evaluate(load("mcts:60", f"{FILE}:Hunt"), games=20)["score_vs_random"] > 0.65
    for game in (f"{FILE}:Lottery", f"{FILE}:Toss"):
        assert evaluate(load("mcts:10", game), 200)["mean_score"] == pytest.approx(0.5, 0.25)
    with pytest.raises(InputError, match="deep copy"):
        load("mcts:10", f"{FILE}:Corridor,fault=lock")


def test_act_gives_an_action_of_the_environments_own_space():
    env, player = user_file.Lottery(), load("random", f"{FILE}:Lottery")
    observation, info = env.reset()
    assert player.act(env, observation=observation, info=info)[1] == 2
    with pytest.raises(InputError, match="needs observation="):
        player.act(env)
    hunt = user_file.Hunt()
    observations, _ = hunt.reset()
    player = load("random", f"{FILE}:Hunt")
    assert {player.act(hunt, "fox", observation=observations) for _ in range(30)} == {0, 1}


def test_workers_play_the_same_tournament(local_ray, tmp_path):
    players = ["random", f"{FILE}:nth_legal,name=left"]
    local, remote = (
        tournament(CONNECT_FOUR, players, games=20, out=tmp_path / str(count), workers=count)
        for count in (0, 2)
    )
    assert local.players == remote.players
    assert local["left"].wins > local["left"].losses


@pytest.mark.parametrize("short", [SHORT, SHORT_DQN], ids=["ppo", "dqn"])
def test_seats_with_different_spaces_each_learn_their_own_move(short, trained, home):
    game, section = f"{FILE}:Hunt", {"gamma": 0.3, "learning_rate": 0.01}
    changes = {"ppo": section, "dqn": section | {"epsilon": 0.5}}
    train("ppo", short | changes | {"game": game, "steps": 20_000}, home=home)
    assert load("ppo", game, home=home).choose(turns_of(batch_after(game))).tolist() == [1, 3]


def test_equal_seats_can_learn_apart_and_one_may_finish_before_the_limit(trained, home):
    game, changes = f"{FILE}:Roles,per_seat=true", {"ppo.gamma": 0.3, "ppo.learning_rate": 0.01}
    train("ppo", SHORT | changes | {"game": game}, home=home)
    probs = load("ppo,sample=true", game, home=home).policy(turns_of(batch_after(game)))
    assert (probs.diagonal() > 0.9).all()


def test_a_loose_bound_does_not_scale_an_input_away():
    assert untrained(f"{FILE}:Toss").weights["policies.0.scale"].tolist() == [1]


@pytest.mark.slow
def test_a_gymnasium_environment_learns_on_a_remote_runner_and_resumes(trained, home):
    changes = SHORT | {"game": "gymnasium:CartPole-v1", "workers": 1, "rating.games": 4}
    train("ppo", changes | {"steps": 1}, home=home)
    result = train("ppo", {"steps": 25_000, "workers": 0}, resume=True, home=home)
    assert result.mean_score > 60  # random play lasts 22 steps
    env, player = gymnasium.make("CartPole-v1"), load("ppo", "gymnasium:CartPole-v1", home=home)
    assert player.act(env, observation=env.reset()[0]) in env.action_space


def test_stored_files_run_no_code_unless_the_user_names_it(tmp_path):
    copy = Path(shutil.copy(FILE, tmp_path))
    untrained(f"{copy}:Corridor").write(tmp_path / "net.safetensors")
    tournament(f"{copy}:Twice", ["random", "mcts:2"], games=2, out=tmp_path / "out", workers=0)
    copy.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    code = """
import sys
from pathlib import Path
from sparring.league.report import write_report
from sparring.league.store.database import Store
from sparring.players import load
write_report(Store(Path.cwd() / "out"))
print(load("net.safetensors", sys.argv[1] + ":Corridor").name)
try:
    load("net.safetensors", sys.argv[1] + ":Corridor,length=5")
except ValueError as error:
    print(error)
"""
    loaded, refusal = python(code, FILE, cwd=tmp_path).splitlines()
    assert (loaded, "cannot play" in refusal) == ("net.safetensors", True)
    assert not (tmp_path / "ran").exists()


def test_the_manuals_example_learns_to_play_perfectly(trained, home, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "your-own.md").read_text()
    for name, code in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", manual, re.DOTALL):
        (tmp_path / name).write_text(code)
    game, network = f"{tmp_path}/nim.py:Nim,stones=10", f"{tmp_path}/net.py:Net"
    changes = {"game": game, "network": network, "steps": 30_000, "ppo.learning_rate": 0.01}
    train("ppo", SHORT | changes, home=home)
    player = load(f"ppo,network={network}", game, home=home)
    assert [player.choose(turns_of(batch_after(game, moves)))[0] for moves in ([], [2], [0])] == [
        1,
        2,
        0,
    ]
    assert evaluate(load(f"{tmp_path}/greedy.py:make", game), games=10)["draw_rate_vs_random"] == 0


def test_a_method_that_was_set_on_pettingzoos_outer_wrapper_is_not_skipped():
    batch, actions = find_game(CONNECT_FOUR).batch(np.arange(1)), []
    env = batch.drivers[0].env
    batch.step(np.array([[3, 0]]))
    env.step = lambda action, step=env.step: (actions.append(action), step(action))
    batch.step(np.array([[0, 5]]))
    assert (actions, np.count_nonzero(env.observe("player_0")["observation"])) == ([5], 2)
