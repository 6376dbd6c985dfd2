"""The minimax table of users' compiled games, against known counts and a plain recursion."""

import functools

import numpy as np
import pytest

from sparring.envs import InputError
from sparring.envs.registry import find_game
from sparring.league.evaluation import evaluate
from sparring.players import load, solvers
from sparring.players.player import Player
from sparring.players.solvers import exact_metric, grade, grade_with_notes, minimax, solve
from sparring.players.solvers.minimax import MinimaxSolution
from support import small_games
from support.manual import CONNECT_FOUR, DICE
from support.small_games import COINS


def game_of(name):
    return find_game(f"{small_games.__file__}:{name}")


@pytest.mark.parametrize(
    ("name", "states", "note"),
    [
        ("TicTacToe", 5_478, ""),
        ("OpenTicTacToe", 5_478, ""),
        ("TicTacToe,symmetric=true", 765, ""),
        ("OpenTicTacToe,symmetric=true,remembers=true", None, "two positions have one observation"),
    ],
)
def test_tic_tac_toe_has_its_known_counts_and_is_a_draw(name, states, note):
    solution = solve(game_of(name))
    assert solution.states == states if states else solution.states > 5_478
    assert (solution.value, len(solution.notes)) == (0, bool(note))
    assert note in "".join(solution.notes)
    assert grade(load("table", solution.game)) == {"optimal_move_rate": pytest.approx(1)}


def test_a_wrong_symmetry_is_not_believed():
    """The trial games would refuse this game, so it is made without them."""
    wrong = MinimaxSolution(small_games.OpenTicTacToe(symmetric=True, corner=True))
    right = MinimaxSolution(small_games.OpenTicTacToe(corner=True))
    assert (wrong.states, wrong.value) == (right.states, right.value)
    assert "one changes a value" in wrong.notes[0]


def test_graded_positions_face_every_way():
    turns, _ = solve(game_of("TicTacToe,symmetric=true")).decisive
    corners = turns.observations.sum(axis=3).mean(axis=0)[::2, ::2]
    assert np.ptp(corners) < 0.1


def test_returns_that_are_paid_on_the_way_and_repeated_turns_are_solved():
    @functools.cache
    def gain(left, right):
        moves = (COINS[left], left + 1, right), (COINS[right], left, right - 1)
        after = (lambda *ends: gain(*ends)) if left < right else (lambda *_: 0)
        return max(coin + (1 if coin == 9 else -1) * after(*ends) for coin, *ends in moves)

    assert solve(game_of("Coins")).value == gain(0, 7)
    best = max(COINS[:left].sum() + COINS[4 + left :].sum() for left in range(5))
    assert solve(solo := game_of("SoloCoins")).value == best
    assert evaluate(load("table", solo), 10)["mean_score"] == best


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("TicTacToe,secret=true", "may have hidden information"),
        ("TicTacToe,draws=true", "draw random numbers"),
        ("Guess", "Only forest, betting, and small games"),
    ],
)
def test_a_game_without_one_true_value_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        load("table", game_of(name))
    assert exact_metric(game_of(name)) is None


def test_a_game_with_chance_is_refused(tmp_path):
    (tmp_path / "dice.py").write_text(DICE)
    with pytest.raises(InputError, match="it has chance"):
        solve(find_game(f"{tmp_path}/dice.py:Dice"))


def test_a_game_past_the_limit_is_refused_with_the_count_reached():
    with pytest.raises(InputError, match=r"than the 20,000,000 .* random games reached [\d,]{6}"):
        solve(find_game(CONNECT_FOUR))
    assert "no exact measure" in grade_with_notes(load("random", CONNECT_FOUR))[1][0]
    with pytest.raises(InputError, match="stopped when it reached 5,477"):
        MinimaxSolution(game_of("TicTacToe"), 5_477)
    assert MinimaxSolution(game_of("TicTacToe"), 5_478).states == 5_478


def test_a_large_table_is_graded_only_when_asked_and_a_search_on_a_sample(monkeypatch):
    class First(Player):
        def choose(self, turns):
            return turns.masks.argmax(axis=1)

    small = MinimaxSolution(game_of("OpenTicTacToe"))
    exact = [small.grade(player) for player in (load("random", small.game), First(small.game))]
    monkeypatch.setattr(solvers, "QUICK_POSITIONS", 1_000)
    monkeypatch.setattr(minimax, "MAX_SAMPLE", 400)
    monkeypatch.setattr(minimax.transpositions, "FIRST_SLOTS", 16)
    game = small.game
    for cached in (solve, solvers._quick_solution):
        cached.cache_clear()
    assert grade(load("random", game)) == {}
    assert evaluate(load("random", game), 2)["optimal_move_rate"] == pytest.approx(exact[0])
    metrics, _ = grade_with_notes(First(game))
    assert metrics["optimal_move_rate_low"] < exact[1] < metrics["optimal_move_rate_high"]
    for cached in (solve, solvers._quick_solution):
        cached.cache_clear()
