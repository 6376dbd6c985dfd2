"""Replaying a stored game through the rules."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Ints
from sparring.envs.game import Game
from sparring.league.matches.blocks import start_games
from sparring.league.store.games import StoredGame


class Position(NamedTuple):
    """One position of a replayed game."""

    state: Ints
    move: str
    """The name of the move that led here; empty at the start."""
    legal: bool
    text: str


def replay(game: Game, stored: StoredGame, with_text: bool = False) -> Iterator[Position]:
    """Yield every position of the game. A step that a forfeit left incomplete is not played."""
    batch, moves = start_games(game, np.array([stored.seed]), [stored.fen]), stored.moves[::-1]
    (state,), actions = batch.states, np.zeros((1, game.seats), np.int64)
    yield Position(state.copy(), "", True, batch.text(0) if with_text else "")
    while 0 < np.count_nonzero(batch.legal_counts) <= len(moves):
        names, legal = [], True
        for seat, count in enumerate(batch.legal_counts[0].tolist()):
            if count:
                action = actions[0, seat] = moves.pop()
                names.append(batch.action_name(0, seat, action))
                legal &= action in batch.legal[0, seat, :count].tolist()
        batch.step(actions)
        yield Position(state.copy(), ", ".join(names), legal, batch.text(0) if with_text else "")
