"""Tests of a runner's training games: their opponents, seats and results."""

from collections import defaultdict

import numpy as np
import pytest

from sparring.envs.registry import find_game
from sparring.league.pool.matchmaking import Opponent
from sparring.players import load
from sparring.players.baselines.uniform import RandomPlayer
from sparring.trainers.rollout.games import TrainingGames

FOREST = find_game("forest")


class RecordingPlayer(RandomPlayer):
    """A random player that records who moved in each seat of each game."""

    def __init__(self, name, seen):
        super().__init__(FOREST)
        self.name, self.seen = name, seen

    def choose(self, turns):
        for seat, seed in zip(turns.seats, turns.game_seeds, strict=True):
            self.seen[seat, seed].add(self.name)
        return super().choose(turns)


def advance(games, learner):
    turns, actions = games.opponents_act()
    actions[turns.rows, turns.seats] = learner.choose(turns)
    games.step(actions)
    games.restart(np.flatnonzero(games.batch.over))


def test_one_opponent_plays_a_whole_game_however_often_the_line_up_changes():
    seen = defaultdict(set)
    games = TrainingGames(FOREST, 50, 0, [Opponent(1.0, RecordingPlayer("first", seen))])
    for number in range(100):
        advance(games, RecordingPlayer("learner", seen))
        games.set_lineup([Opponent(1.0, RecordingPlayer(str(number), seen))])
    assert {len(names) for names in seen.values()} == {1}
    assert len(set().union(*seen.values())) > 60
    assert len(games._players) <= 17  # one whose games are over is let go


def test_games_follow_the_shares_in_both_seats():
    seen = defaultdict(set)
    games = TrainingGames(
        FOREST, 4000, 0, [Opponent(0.6, None), Opponent(0.4, RecordingPlayer("other", seen))]
    )
    for _ in range(2):
        advance(games, RandomPlayer(FOREST))
    assert np.bincount([seat for seat, _ in seen]) / 4000 == pytest.approx([0.2, 0.2], abs=0.02)


def test_a_given_seat_is_kept_and_results_are_from_the_learners_side():
    seen, table = defaultdict(set), load("table", FOREST)
    games = TrainingGames(
        FOREST, 200, 0, [Opponent(0.5, RecordingPlayer("equal", seen), 1), Opponent(0.5, table, 0)]
    )
    for _ in range(64):
        advance(games, RandomPlayer(FOREST))
    scores = {name: points / count for name, (points, count) in games.take_stats().scores.items()}
    assert {seat for seat, _ in seen} == {1}
    assert scores["table"] < 0.1 < 0.5 < scores["equal"]
    assert games.take_stats().scores == {}


def test_shaping_cannot_change_the_results_that_matchmaking_goes_by():
    results = []
    for shaping in ("", ",shaping.loss=5"):
        game = find_game(f"chess:rules=king-capture{shaping}")
        games = TrainingGames(game, 50, 0, [Opponent(1.0, RandomPlayer(game), 1)])
        for _ in range(150):
            advance(games, RandomPlayer(game))
        results.append(games.take_stats().scores)
    ((points, count),) = results[0].values()
    assert 0 < points < count
    assert results[1] == results[0]
