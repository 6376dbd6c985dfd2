"""Going through a stored game again, by the rules."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparring.envs.arrays import Ints
from sparring.envs.compiled_game import CompiledGame
from sparring.league.matches import begun
from sparring.league.store import StoredGame


class Position(NamedTuple):
    state: Ints
    move: str
    """What led here, as people write it. Empty at the start."""
    legal: bool = True


def replay(game: CompiledGame, stored: StoredGame) -> Iterator[Position]:
    """Every position of the game, from the first to the last."""
    batch, moves = begun(game, np.array([stored.seed]), [stored.fen]), stored.moves[::-1]
    (state,), actions = batch.states, np.zeros((1, game.seats), np.int64)
    yield Position(state.copy(), "")
    while moves:
        names, legal = [], True
        for seat, count in enumerate(batch.legal_counts[0].tolist()):
            if count:
                action = actions[0, seat] = moves.pop()
                names.append(game.action_name(state, action))
                legal &= action in batch.legal[0, seat, :count].tolist()
        batch.step(actions)
        yield Position(state.copy(), ", ".join(names), legal)
