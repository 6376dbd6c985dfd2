"""One of OpenSpiel's games as a `Game`."""

import importlib.util
from collections.abc import Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.spaces import Box

from sparring.core.arrays import Ints
from sparring.core.extras import import_extra
from sparring.envs.game import Game
from sparring.envs.utility import Utility
from sparring.envs.wrappers.sources import format_spec

if TYPE_CHECKING:
    from sparring.envs.openspiel.batch import SpielBatch

PREFIX = "openspiel:"
MAX_HISTORIES = 300_000  # that are counted, and so the most in a game that is solved
MAX_TABULATED, MAX_ENTRIES = 50_000, 2**23  # histories, and the numbers in all their observations


class SpielGame(Game):
    """An OpenSpiel game, with what was found out when it was loaded."""

    endings = ("illegal move", "terminated")

    short_name: str
    parameters: dict[str, Any]
    """The parameters that differ from their defaults."""
    per_seat: bool = False
    """Whether each seat gets a network of its own."""
    players: int
    at_once: bool
    has_chance: bool
    is_hidden: bool
    can_resample: bool
    """Whether OpenSpiel can redraw what a seat does not see."""
    returns_kind: Utility
    observes_information_state: bool
    """Whether a seat gets the information state tensor, and not the observation tensor."""
    tensor_shape: tuple[int, ...]
    actions: int
    opening: int
    histories: int | None
    """The number of nodes in the game's tree, or None if there are too many to count."""
    has_information_states: bool
    """Whether its information state strings have perfect recall, as a best response needs."""

    def __hash__(self) -> int:
        return hash(self.short_name)

    @property
    def name(self) -> str:
        return PREFIX + self.short_name

    @property
    def spec(self) -> str:
        return format_spec(self.name, self._given_options)

    @property
    def seats(self) -> int:
        return self.players

    @property
    def simultaneous(self) -> bool:
        return self.at_once

    @property
    def utility(self) -> Utility:
        return self.returns_kind

    @property
    def hidden_information(self) -> bool:
        return self.is_hidden

    @property
    def needs_mixed_strategy(self) -> bool:
        return (self.is_hidden or self.at_once) and self.has_opponents

    @property
    def takes_masked_actions(self) -> bool:
        return False

    @property
    def action_count(self) -> int:
        return self.actions

    @property
    def opening_steps(self) -> int:
        return self.opening

    @property
    def observation_space(self) -> Box:
        return _unbounded(int(np.prod(self.tensor_shape)) + self.per_seat)

    @property
    def seat_spaces(self) -> list[tuple[Box, int]]:
        space = _unbounded(int(np.prod(self.tensor_shape)))
        return [(space, self.actions)] * self.players * self.per_seat

    @property
    def planes_first(self) -> tuple[int, int, int] | None:
        match self.tensor_shape:
            case planes, height, width:
                return planes, height, width
            case height, width:
                return 1, height, width
        return None

    @property
    def is_tabulated(self) -> bool:
        """Whether it is a game of turns that is small enough to be stepped from a table."""
        most = min(MAX_TABULATED, MAX_ENTRIES // int(np.prod(self.tensor_shape)))
        return self.histories is not None and self.histories <= most and not self.at_once

    @property
    def _given_options(self) -> dict[str, Any]:
        return self.parameters | ({"per_seat": True} if self.per_seat else {})

    def batch(self, seeds: Ints) -> "SpielBatch":
        import_pyspiel()
        from sparring.envs.openspiel.tree import new_batch

        batch = new_batch(self, len(seeds))
        batch.reset(np.arange(len(seeds)), seeds)
        return batch

    def varied(self, options: Mapping[str, Any]) -> Game:
        from sparring.envs.registry import find_game

        return find_game(self.name, **{**self._given_options, **options})

    def plays_like(self, other: Game) -> bool:
        keys = "name", "parameters", "per_seat", "tensor_shape", "actions"
        return all(getattr(self, key) == getattr(other, key, None) for key in keys)

    def why_unsearchable(self) -> str | None:
        if self.is_hidden and not self.can_resample:
            return "it has hidden information, which OpenSpiel cannot redraw in this game"
        return None


def is_installed() -> bool:
    return importlib.util.find_spec("pyspiel") is not None


def import_pyspiel() -> ModuleType:
    """Return `pyspiel`, or say how to install it."""
    module: ModuleType = import_extra("pyspiel", "openspiel")
    return module


def _unbounded(size: int) -> Box:
    return Box(-np.inf, np.inf, (size,), np.float32)
