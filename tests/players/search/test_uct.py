"""The `mcts:N` player: UCT with random rollouts."""

import numpy as np
import pytest

from sparring.core.jit import compiled
from sparring.envs.compiled.rules import Rules
from sparring.envs.state import RNG_STATE, SCORE, end, roll
from sparring.players import load
from sparring.players.search import on_states
from sparring.players.search.uct import MctsPlayer
from sparring.players.solvers import grade
from support.positions import batch_after, random_positions, turns_of
from support.toys import Gamble, Pennies, Toy, legal, observe


@compiled
def long_shot(state, actions, rewards):
    """Action 0 wins by 1. Action 1 wins by 100 one time in four, and otherwise loses by 1."""
    state[SCORE] = 1 if actions[0] == 0 else 100 if roll(state, 4) == 0 else -1
    end(state, 1)


class LongShot(Toy):
    name = "long-shot"
    chance = True

    @property
    def logic(self):
        return Rules(legal, long_shot, observe)


@pytest.mark.parametrize("copies", [1, 30])
@pytest.mark.parametrize(
    ("moves", "answer"),
    [
        pytest.param([0, 4, 1, 5, 2, 6], 3, id="X wins"),
        pytest.param([0, 4, 1, 5, 10, 6, 15], 7, id="O wins"),
        pytest.param([1, 0, 6, 2, 11, 4], 12, id="X wins on a wrapping diagonal"),
        pytest.param([0, 4, 1, 5, 11, 6], 7, id="X blocks"),
        pytest.param([0, 4, 1, 10, 2], 3, id="O blocks"),
    ],
)
def test_search_takes_and_blocks_immediate_wins(moves, answer, copies):
    chosen = load("mcts:2000", "forest").choose(turns_of(batch_after("forest", moves, copies)))
    assert chosen.tolist() == [answer] * copies


def test_a_search_is_the_same_alone_and_in_a_batch():
    player, turns = load("mcts:100", "forest"), turns_of(random_positions("forest", 5, count=20))
    alone = [player.choose(turns[i : i + 1])[0] for i in range(len(turns))]
    assert player.choose(turns).tolist() == alone


def test_more_simulations_make_fewer_mistakes():
    few, more = (grade(load(f"mcts:{n}", "forest"))["optimal_move_rate"] for n in (4, 40))
    assert 0.35 < few < 0.7 < more


def test_a_full_tree_still_gives_a_good_move(monkeypatch):
    monkeypatch.setattr(on_states, "MAX_EDGES", 40)
    turns = turns_of(batch_after("forest", [0, 4, 1, 5, 2, 6]))
    assert load("mcts:500", "forest").choose(turns).tolist() == [3]


def test_a_sure_win_is_preferred_to_a_larger_mean_margin():
    turns = turns_of(batch_after(LongShot(), copies=20))
    assert MctsPlayer(LongShot(), 200).choose(turns).tolist() == [0] * 20


def test_a_simultaneous_move_is_mixed():
    turns = turns_of(batch_after(Pennies(), copies=500))
    chosen = MctsPlayer(Pennies(), 200).choose(turns).reshape(500, 2)
    assert np.abs(chosen.mean(axis=0) - 0.5).max() < 0.08
    assert abs((chosen[:, 0] == chosen[:, 1]).mean() - 0.5) < 0.08


def test_search_plans_through_chance_without_seeing_the_draws():
    batch, player = batch_after(Gamble(), copies=100), MctsPlayer(Gamble(), 2000)
    assert player.choose(turns_of(batch)).mean() > 0.9
    hasty = MctsPlayer(Gamble(), 2)
    before = hasty.choose(turns_of(batch))
    batch.states[:, RNG_STATE] += 12345
    assert 0 < before.sum() < 100
    assert (hasty.choose(turns_of(batch)) == before).all()
