"""Chess methods that release 0.1 made public on every compiled game and environment.

Only `Chess` implements `fen_of`. These mixins keep the two names working everywhere else, so that
the generic classes need no knowledge of chess.
"""

from typing import Any

from sparring.core.arrays import Ints
from sparring.core.errors import InputError


class FenGameMixin:
    """The default `fen_of` of a `CompiledGame`."""

    def fen_of(self: Any, state: Ints) -> str:
        """Return the position in Forsyth-Edwards Notation, if a subclass supports that."""
        raise InputError(f"{self.name} has no FEN.")


class FenEnvMixin:
    """The `fen` method of an environment, which has a `game` and a `batch`."""

    def fen(self: Any) -> str:
        """Return the current position in Forsyth-Edwards Notation, if the game supports that."""
        game: FenGameMixin = self.game
        return game.fen_of(self.batch.states[0])
