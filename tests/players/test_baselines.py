"""The `random-split` and `dellacherie` baselines."""

import collections
import itertools

import numpy as np
import pytest
from scipy.stats import chisquare

from sparring.envs import InputError
from sparring.players import load
from sparring.players.baselines.dellacherie import board_penalty
from sparring.players.baselines.random_split import next_bet_probs
from support.positions import batch_after, step_with, turns_of, with_grid


def every_split(chips, matches):
    """Count the draws of the cuts that give each list of bets."""
    draws = itertools.product(range(chips + 1), repeat=matches - 1)
    return collections.Counter(tuple(np.diff([0, *sorted(cuts), chips])) for cuts in draws)


@pytest.mark.parametrize(("chips", "matches"), [(10, 5), (4, 3), (3, 2)])
def test_random_split_bets_the_gaps_between_uniform_cuts(chips, matches):
    batch = batch_after(f"betting:chips={chips},matches={matches}", copies=40_000)
    player, bets = load("random-split", batch.game), []
    for _ in range(matches):
        bets.append(player.choose(turns_of(batch)))
        batch.step(bets[-1].reshape(-1, 2))
    observed, ways = collections.Counter(zip(*bets, strict=True)), every_split(chips, matches)
    assert set(observed) <= set(ways)
    expected = np.array(list(ways.values())) * observed.total() / ways.total()
    assert chisquare([observed[split] for split in ways], expected).pvalue > 0.01


def test_the_probabilities_of_its_bets_multiply_to_that_of_the_split():
    ways = every_split(4, 4)
    for split, count in ways.items():
        prob, left, ties = 1.0, 4, 0
        for played, bet in enumerate(split):
            prob *= next_bet_probs(4, 3 - played, 4)[ties, left, bet]
            left, ties = left - bet, 1 if bet else ties + 1
        assert prob == pytest.approx(count / ways.total())


def test_random_split_stakes_everything_on_a_single_match():
    turns = turns_of(batch_after("betting:matches=1"))
    assert load("random-split", "betting").choose(turns).tolist() == [10, 10]


def test_random_split_stays_legal_in_a_game_that_it_took_over():
    turns = turns_of(batch_after("betting", [(9, 10)], copies=50))
    assert turns.masks[np.arange(100), load("random-split", "betting").choose(turns)].all()


def test_dellacheries_features():
    state = with_grid("0000/1010/1010/0111", "O").batch.states[0]
    row_transitions, column_transitions, holes, wells = 2 + 4 + 4 + 2, 3 + 1 + 1 + 1, 1, 3 + 3 + 1
    assert board_penalty(state) == row_transitions + column_transitions + 4 * holes + wells


def test_dellacherie_takes_four_lines():
    env = with_grid("00000/11011/11011/11011/11011", "I")
    assert env.step(load("dellacherie", "tetris").act(env))[1] == 1200


def test_dellacherie_scores_about_what_players_of_its_kind_do():
    batch, player = batch_after("tetris", copies=100), load("dellacherie", "tetris")
    while not batch.over.all():
        step_with(player, batch)
    assert 6_000 < batch.scores.mean() < 7_200


@pytest.mark.parametrize("spec", ["random-split", "dellacherie"])
def test_a_baseline_refuses_other_games(spec):
    with pytest.raises(InputError, match="plays only"):
        load(spec, "2048")
