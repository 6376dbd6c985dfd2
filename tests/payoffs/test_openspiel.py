"""OpenSpiel's games: stepping, search, NashConv, and what is refused."""

import json
import re
import subprocess
import sys

import numpy as np
import pyspiel
import pytest
from pettingzoo.test import api_test, parallel_api_test

from sparring.envs import InputError, make
from sparring.envs.openspiel.batch import SpielBatch
from sparring.envs.registry import find_game
from sparring.league.evaluation import evaluate
from sparring.players import load
from sparring.players.baselines.uniform import RandomPlayer
from sparring.players.search import SearchConfig, search
from sparring.players.solvers import grade, solve
from support import payoff_games
from support.positions import batch_after, random_positions, step_with, turns_of
from support.runs import untrained

KUHN, LEDUC, FOUR = (f"openspiel:{name}" for name in ("kuhn_poker", "leduc_poker", "connect_four"))
EQUILIBRIUM = f"{payoff_games.__file__}:kuhn_equilibrium"


def uniform(observations, legal):
    return np.zeros(legal.shape, np.float32), np.zeros(len(legal), np.float32)


@pytest.mark.parametrize(
    ("spec", "nash_conv"),
    [
        (KUHN, 0.916667),
        (f"{KUHN},players=3", 2.0625),
        (LEDUC, 4.747222),
        ("openspiel:matrix_rps", 0),
    ],
)
def test_the_nash_conv_of_uniform_play_is_the_published_one(spec, nash_conv):
    player = load("random", spec)
    expected = {"nash_conv": nash_conv, "exploitability": nash_conv / player.game.seats}
    assert grade(player) == pytest.approx(expected, abs=1e-6)


def test_the_table_is_an_equilibrium_with_the_games_value():
    assert grade(load("table", KUHN))["nash_conv"] < 1e-3
    assert solve(find_game(KUHN)).value == pytest.approx(-1 / 18, abs=1e-3)
    env = make("openspiel:matrix_brps")
    env.reset()
    probs = load("table", "openspiel:matrix_brps").probabilities(env, "player_1")
    assert probs == pytest.approx([1 / 16, 10 / 16, 5 / 16], abs=0.002)


def test_a_users_player_is_graded_by_its_moves():
    always_bet = evaluate(load(f"{payoff_games.__file__}:constant,action=1", KUHN), games=20)
    assert (always_bet["nash_conv"], always_bet["notes"]) == (pytest.approx(2 / 3), [])
    mixed = evaluate(load(EQUILIBRIUM, KUHN), games=20)
    assert mixed["nash_conv_low"] == 0 <= mixed["nash_conv"] < mixed["nash_conv_high"] < 0.03
    assert "NashConv is an estimate" in mixed["notes"][0]


def test_probabilities_are_those_of_the_side_to_move():
    env = make(KUHN)
    seed = next(
        n for n in range(99) if env.reset(seed=n) or env.observe("player_1")["observation"][2]
    )
    env.reset(seed=seed)
    env.step(0)  # a check, to the jack
    assert load(EQUILIBRIUM, KUHN).probabilities(env) == pytest.approx([2 / 3, 1 / 3], abs=0.04)
    assert load("random", KUHN).probabilities(env).tolist() == [0.5, 0.5]
    assert env.action_name(1) == "Bet"


@pytest.mark.parametrize("spec", [LEDUC, f"{KUHN},players=3"])
def test_the_tabulated_game_is_the_one_that_openspiel_plays(spec):
    game, rows = find_game(spec), np.arange(300)
    quick, plain = game.batch(rows), SpielBatch(game, len(rows))
    plain.reset(rows, rows)
    assert type(quick) is not SpielBatch
    while not plain.over.all():
        ours, theirs = turns_of(quick), turns_of(plain)
        states = zip(plain.spiel_states(theirs.rows), theirs.seats, strict=True)
        assert ours.observations.tolist() == [s.information_state_tensor(n) for s, n in states]
        assert np.array_equal(ours.legal, theirs.legal)
        assert np.array_equal(*(step_with(RandomPlayer(game), each) for each in (quick, plain)))
    assert quick.returns.tolist() == [state.returns() for state in plain.spiel_states(rows)]


def test_chance_follows_its_probabilities_and_a_board_game_shows_its_observation():
    states = random_positions("openspiel:2048", 0, count=2_000).spiel_states(np.arange(2_000))
    assert np.mean([sum(s.observation_tensor()) for s in states]) == pytest.approx(4.4, abs=0.06)
    batch = batch_after(FOUR, [3, 3, 4])
    assert turns_of(batch).observations.tolist() == [
        batch.spiel_states(np.arange(1))[0].observation_tensor(1)
    ]


def test_its_environments_keep_pettingzoos_contract():
    api_test(make(f"{LEDUC},players=3"), 50)
    parallel_api_test(make("openspiel:goofspiel,num_cards=4,players=3"), 20)
    env = make(LEDUC, render_mode="ansi")
    env.reset(seed=0)
    assert "Round: 1" in env.render()
    with pytest.raises(ValueError, match="masked"):
        env.step(0)  # nobody folds to no bet


@pytest.mark.parametrize(("moves", "answer"), [([0, 6, 1, 6, 2, 5], 3), ([4, 0, 4, 1, 4], 4)])
def test_both_searches_win_and_block(moves, answer):
    turns = turns_of(batch_after(FOUR, moves, copies=3))
    assert load("mcts:300", FOUR).choose(turns).tolist() == [answer] * 3
    for candidates in (0, 7):
        output = search(turns, uniform, SearchConfig(600, max_num_considered_actions=candidates))
        assert output.action_indices.tolist() == [answer] * 3


def test_a_guided_search_solves_an_ending():
    """After these moves at noughts and crosses, a corner loses and an edge draws."""
    turns = turns_of(batch_after("openspiel:tic_tac_toe", [0, 4, 8]))
    output = search(turns, uniform, SearchConfig(3_000))
    assert turns.legal[0, output.action_indices[0]] in (1, 3, 5, 7)
    assert (output.values[0], output.simulations[0] < 3_000) == (0, True)


@pytest.mark.parametrize(
    "spec", [FOUR, "openspiel:pig,winscore=10", LEDUC, "openspiel:goofspiel,num_cards=4"]
)
def test_a_search_is_the_same_alone_and_in_a_batch(spec):
    player, turns = load("mcts:30", spec), turns_of(random_positions(spec, 1, count=6))
    alone = [player.policy(turns[n : n + 1])[0] for n in range(len(turns))]
    assert np.array_equal(player.policy(turns), alone)


def test_a_search_does_the_same_whatever_the_other_hand_holds():
    game, states = find_game(KUHN), []
    for other_card in (0, 2):
        states.append(state := pyspiel.load_game("kuhn_poker").new_initial_state())
        for action in (other_card, 1, 1):  # a bet, to the queen
            state.apply_action(action)
    against_jack, against_king = (turns_of(SpielBatch.of(game, [s] * 40)) for s in states)
    player = load("mcts:9", game)
    assert np.array_equal(chosen := player.choose(against_jack), player.choose(against_king))
    assert 0 < chosen.sum() < 40
    outputs = (search(turns, uniform, SearchConfig(9)) for turns in (against_jack, against_king))
    assert all(map(np.array_equal, *outputs))


def test_a_board_reaches_a_convolution_the_right_way_round(tmp_path):
    untrained(FOUR, kind="conv", kernels=((6, 7),), channels=2).write(
        path := tmp_path / "a.safetensors"
    )
    body, seen = load(path, FOUR).network.policies[0].body, []
    body.filters[0].register_forward_hook(lambda _, inputs, __: seen.append(inputs[0]))
    observations = turns_of(batch_after(FOUR, [3])).observations
    player = load(path, FOUR)
    player.network.policies[0].body = body
    player.choose(turns_of(batch_after(FOUR, [3])))
    assert np.array_equal(
        seen[0].reshape(6, 7, 3), np.moveaxis(observations.reshape(3, 6, 7), 0, 2)
    )


@pytest.mark.parametrize(
    ("player", "spec", "message"),
    [
        ("random", "kuhn", "Unknown OpenSpiel game 'kuhn'"),
        ("random", "kuhn_poker,player=3", "Did you mean 'players'"),
        ("random", "kuhn_poker,players=many", "must be a whole number"),
        ("random", "kuhn_poker,players=1", "OpenSpiel says"),
        ("random", "kuhn_poker,players=9", "9 players, and may have up to 8"),
        ("random", "mfg_garnet", "mean-field"),
        ("random", "negotiation", "its own random draws"),
        ("random", "coin_game", "no tensor"),
        ("random", "misere", "OpenSpiel says"),
        ("table", "chess", "too large to solve"),
        ("mcts:5", "phantom_ttt", "hidden information, which OpenSpiel cannot redraw"),
    ],
)
def test_what_cannot_be_played_is_refused_in_one_line(player, spec, message, capfd):
    with pytest.raises(InputError, match=message) as refusal:
        load(player, f"openspiel:{spec}")
    assert ("\n" not in str(refusal.value), capfd.readouterr().err) == (True, "")


def test_parameters_come_back_in_the_spec_and_defaults_do_not():
    assert find_game(f"{KUHN},players=2").spec == KUHN
    nested = find_game('openspiel:misere,game="nim(pile_sizes=1;2)"')
    assert find_game(nested.spec) == nested
    assert not nested.plays_like(find_game('openspiel:misere,game="nim(pile_sizes=1;3)"'))


def test_a_report_has_the_games_own_text_and_opens_without_openspiel(cup):
    result = cup(LEDUC, "random", "mcts:3", games=6)
    assert re.search(
        r"Round: 1.*1\. (Call|Raise)|1\. (Call|Raise).*Round: 1", result.report.read_text()
    )
    script = "import sys; sys.modules['pyspiel'] = None; from sparring.cli import main; main()"
    run = [sys.executable, "-P", "-c", script]
    written = subprocess.run(
        [*run, "report", result.folder, "--json"], capture_output=True, check=True
    )
    assert "1. action" in result.report.read_text()
    assert json.loads(written.stdout)["report"] == str(result.report)
    refused = subprocess.run([*run, "evaluate", KUHN, "random"], capture_output=True, text=True)
    assert (refused.returncode, "[openspiel]" in refused.stderr) == (2, True)
