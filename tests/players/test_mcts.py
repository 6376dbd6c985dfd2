import numpy as np
import pytest

from sparring.envs.state import CHANCE
from sparring.players import load, mcts
from sparring.players.mcts import MctsPlayer
from sparring.players.solved import grade
from support.positions import after, scattered, turns_of
from support.toys import Gamble, Pennies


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
    chosen = load("mcts:2000", "forest").choose(turns_of(after("forest", moves, copies)))
    assert chosen.tolist() == [answer] * copies


def test_a_search_is_the_same_alone_and_in_a_batch():
    player, turns = load("mcts:100", "forest"), turns_of(scattered("forest", 5, count=20))
    alone = [player.choose(turns[i : i + 1])[0] for i in range(len(turns))]
    assert player.choose(turns).tolist() == alone


def test_more_simulations_make_fewer_mistakes():
    few, more = (grade(load(f"mcts:{n}", "forest"))["optimal_move_rate"] for n in (4, 40))
    assert 0.35 < few < 0.7 < more


def test_a_full_tree_still_gives_a_good_move(monkeypatch):
    monkeypatch.setattr(mcts, "MAX_EDGES", 40)
    turns = turns_of(after("forest", [0, 4, 1, 5, 2, 6]))
    assert load("mcts:500", "forest").choose(turns).tolist() == [3]


def test_a_simultaneous_move_is_mixed():
    turns = turns_of(after(Pennies(), copies=500))
    chosen = MctsPlayer(Pennies(), 200).choose(turns).reshape(500, 2)
    assert np.abs(chosen.mean(axis=0) - 0.5).max() < 0.08
    assert abs((chosen[:, 0] == chosen[:, 1]).mean() - 0.5) < 0.08


def test_search_plans_through_chance_without_seeing_the_draws():
    batch, player = after(Gamble(), copies=100), MctsPlayer(Gamble(), 2000)
    assert player.choose(turns_of(batch)).mean() > 0.9
    hasty = MctsPlayer(Gamble(), 2)
    before = hasty.choose(turns_of(batch))
    batch.states[:, CHANCE] += 12345
    assert 0 < before.sum() < 100
    assert (hasty.choose(turns_of(batch)) == before).all()
