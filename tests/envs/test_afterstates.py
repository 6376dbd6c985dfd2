"""A move followed by its chance outcome must equal a step of the rules."""

from collections import Counter

import numpy as np
import pytest

from sparring.envs.games.tetris.afterstates import write_features
from sparring.envs.games.tetris.rules import COLUMN_HEIGHTS
from sparring.envs.registry import find_game
from sparring.envs.state import HEADER, MOVERS, RNG_STATE, SCORE
from sparring.envs.wrappers.trials.contract_checks import check_description, check_rules
from sparring.players.afterstates.moves import moves_from

SPECS = ["2048", "2048:rules=standard", "tetris", "tetris:num_rows=5,num_cols=7"]


def positions(game, count=12):
    batch = game.batch(np.arange(count))
    batch.play_random_moves(np.arange(count), np.arange(count) ** 2 * 3, np.arange(count))
    return batch


def outcomes(game, state, action):
    found = {}
    for outcome in range(game.afterstates.most_outcomes + 1):
        successor = state.copy()
        if not (prob := game.afterstates.halves.reveal(successor, action, outcome)):
            return found
        found[position_key(game, successor)] = prob
    raise AssertionError("more than most_outcomes")


def position_key(game, state):
    return game.text(state).partition("score")[0], bool(state[MOVERS])


@pytest.mark.parametrize("spec", SPECS)
def test_the_outcomes_are_those_that_the_rules_draw_and_as_likely(spec):
    game, tries = find_game(spec), 1_500
    batch, levels = positions(game), game.afterstates.levels
    moves = moves_from(game.afterstates.halves, batch.states, game.most_legal, len(levels))
    assert (moves.features < levels).all()
    for row in range(0, len(batch), 3):
        move = moves.starts[row + 1] - 1
        copies = type(batch)(game, np.tile(batch.states[row], (tries, 1)))
        copies.states[:, RNG_STATE] = np.arange(tries) * 1_000
        copies.step(np.full((tries, 1), moves.actions[move]))
        assert (copies.scores == batch.states[row, SCORE] + moves.points[move]).all()
        drawn = Counter(position_key(game, state) for state in copies.states)
        expected = outcomes(game, batch.states[row], moves.actions[move])
        assert sum(expected.values()) == pytest.approx(1)
        assert drawn.keys() <= expected.keys()
        for outcome, prob in expected.items():
            assert abs(drawn[outcome] - prob * tries) < 5 * (prob * tries) ** 0.5


@pytest.mark.parametrize("spec", SPECS)
def test_only_an_action_that_repeats_another_is_left_out(spec):
    game = find_game(spec)
    batch, (halves, levels, *_) = positions(game), game.afterstates
    moves = moves_from(halves, batch.states, game.most_legal, len(levels))
    for row, state in enumerate(batch.states):
        listed = moves.actions[moves.starts[row] : moves.starts[row + 1]]
        legal = batch.legal[row, 0, : batch.legal_counts[row, 0]]
        reached = [
            {tuple(outcomes(game, state, a)) for a in actions} for actions in (listed, legal)
        ]
        assert set(listed) <= set(legal)
        assert reached[0] == reached[1]


@pytest.mark.parametrize("spec", SPECS)
def test_built_in_games_pass_the_checks_for_users_games(spec):
    assert check_description(find_game(spec)) is check_rules(find_game(spec)) is None


def test_the_features_of_2048_are_the_exponents_after_the_slide():
    game = find_game("2048")
    (state,) = states = game.batch(np.zeros(1, np.int64)).states
    state[HEADER] = 0x000F_0000_0000_2211
    moves = moves_from(game.afterstates.halves, states, 4, 16)
    assert (moves.actions.tolist(), moves.points.tolist()) == ([0, 1, 2, 3], [0, 0, 12, 12])
    assert moves.features[2].tolist() == [2, 3, *[0] * 10, 15, 0, 0, 0]


def test_the_features_of_tetris_on_a_known_grid():
    game = find_game("tetris:num_rows=4,num_cols=4")
    (state,) = game.batch(np.zeros(1, np.int64)).states
    game.grid(state)[:] = [[0, 0, 0, 1], [1, 0, 0, 1], [0, 0, 1, 0], [1, 0, 1, 0]]
    state[COLUMN_HEIGHTS : COLUMN_HEIGHTS + 4] = 3, 0, 2, 4
    write_features(state, features := np.full(len(game.afterstates.levels), 9, np.uint8))
    heights, column_holes, row_holes, fullness = features[:16].reshape(4, 4).tolist()
    assert (heights, column_holes) == ([3, 0, 2, 4], [1, 0, 0, 2])
    assert (row_holes, fullness) == ([1, 2, 0, 0], [2, 1, 2, 1])
    steps = features[16:].reshape(3, 3, 2).sum(axis=1)
    assert steps.tolist() == [[0, 3], [2, 0], [2, 0]]
