"""Stores that are filled with made-up games."""

import contextlib
import itertools

import numpy as np
import pytest

from sparring.envs.registry import find_game
from sparring.league.matches.blocks import MOVE_TYPE
from sparring.league.store.database import Store
from sparring.players import load
from support import leagues


@pytest.fixture
def stored(tmp_path):
    """Return a function that makes a store from each match's `(score, moves, ending)` in order.

    The score is that of seat 0, and the ending may be left out.
    """
    folders = (tmp_path / str(number) for number in itertools.count())

    def record(game, number, score, moves, ending=None):
        played = np.array(moves, MOVE_TYPE).tobytes()
        return leagues.record(number, score, ending or game.endings[1], played, game.seats)

    def make(matches, spec="betting", **settings):
        game, folder = find_game(spec), next(folders)
        players = [load(f"random,name={n}", game) for n in "abcd"[: np.max(list(matches)) + 1]]
        usual = {"kind": "tournament", "games": 1, "challengers": 0, "opening_steps": 0}
        folder.mkdir()
        store = stack.enter_context(Store.create(folder, game, players, **usual | settings))
        for match, games in matches.items():
            store.add_games(match, [record(game, n, *fields) for n, fields in enumerate(games)])
        store.commit()
        return store

    with contextlib.ExitStack() as stack:
        yield make
