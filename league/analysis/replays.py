"""Replaying a stored game through the rules."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Ints
from sparring.envs.display import CompiledDisplay, Display, display_of
from sparring.envs.game import Game
from sparring.league.matches.blocks import start_games
from sparring.league.store.games import StoredGame


class Position(NamedTuple):
    """One position of a replayed game."""

    state: Ints
    move: str
    """The name of the move that led here; empty at the start."""
    legal: bool


def replay(game: Game, stored: StoredGame) -> Iterator[Position]:
    """Yield every position of the game. A step that a forfeit left incomplete is not played."""
    return replay_on(display_at_start(game, stored), stored)


def display_at_start(game: Game, stored: StoredGame) -> Display:
    if stored.fen:
        return CompiledDisplay(start_games(game, np.array([stored.seed]), [stored.fen]))
    return display_of(game, stored.seed)


def replay_on(display: Display, stored: StoredGame) -> Iterator[Position]:
    """Like `replay`, on a display that shows each position while it is yielded."""
    batch, moves = display.batch, stored.moves[::-1]
    yield Position(batch.states[0].copy(), "", True)
    while 0 < np.count_nonzero(batch.legal_counts) <= len(moves):
        actions = {seat: moves.pop() for seat in np.flatnonzero(batch.legal_counts[0]).tolist()}
        names = ", ".join(display.action_name(*move) for move in actions.items())
        legal = all(action in display.legal(seat) for seat, action in actions.items())
        display.step(actions)
        yield Position(batch.states[0].copy(), names, legal)
