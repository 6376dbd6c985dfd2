"""The cache of evaluations changes no search, and spares the network what it has seen."""

import pickle

import numpy as np
import pytest

from sparring.players import load
from sparring.players.search import EvaluationCache, SearchConfig, cache, search
from support.positions import random_positions, turns_of


class Counting:
    """An evaluator whose outputs depend on the observation and the actions, to the last bit."""

    def __init__(self):
        self.rows = 0

    def __call__(self, observations, legal):
        self.rows += len(legal)
        flat = observations.reshape(len(legal), -1).astype(np.int64)
        keys = (flat * np.arange(1, 1 + flat.shape[1]) ** 2).sum(axis=1) + legal.clip(0).sum(axis=1)
        logits = (keys[:, None] * (legal + 3) % 17) / 4
        return logits.astype(np.float32), (keys % 21 / 10 - 1).astype(np.float32)


@pytest.mark.parametrize("room", [cache.CACHE_BYTES, 1])
@pytest.mark.parametrize("game", ["forest", "betting", "2048", "chess", "openspiel:tic_tac_toe"])
def test_a_search_is_the_same_with_fewer_evaluations(game, room, monkeypatch):
    monkeypatch.setattr(cache, "CACHE_BYTES", room)
    turns, config = turns_of(random_positions(game, 1, count=40)), SearchConfig(24)
    plain, behind = Counting(), Counting()
    cached = EvaluationCache(behind, turns.batch.game.most_legal)
    for _ in range(2):
        for ours, theirs in zip(*(search(turns, e, config) for e in (cached, plain)), strict=True):
            assert np.array_equal(ours, theirs)
    assert 0 < behind.rows < plain.rows * (0.6 if room > 1 else 1)


def test_every_byte_and_every_action_tells_positions_apart():
    observations = np.vstack([np.eye(11, dtype=np.int8), np.zeros((3, 11), np.int8)])
    legal = np.array([[0, 1]] * 12 + [[1, 0], [0, -1]], np.int32)
    cached = EvaluationCache(counting := Counting(), 3)
    cached(observations, legal)
    assert counting.rows == 14
    cached(observations, np.pad(legal, ((0, 0), (0, 1)), constant_values=-1))
    assert counting.rows == 14


def test_a_player_leaves_its_cache_behind_when_it_is_sent():
    player, turns = load("champion,sims=8", "forest"), turns_of(random_positions("forest", 2, 5))
    size, actions = len(pickle.dumps(player)), player.choose(turns)
    assert len(sent := pickle.dumps(player)) < size + 1_000
    assert np.array_equal(pickle.loads(sent).choose(turns), actions)
