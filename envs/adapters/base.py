"""What all the adapters share: a batch of games, their seeds, and rendering."""

import secrets
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from sparring.envs.arrays import Array, Ints
from sparring.envs.batch import Batch
from sparring.envs.compiled_game import CompiledGame
from sparring.envs.drawing import picture
from sparring.envs.errors import InputError, unknown
from sparring.envs.registry import find_game
from sparring.envs.seeds import MAX_SEED, SEED_BITS, derive
from sparring.envs.views import View

AGENTS = ("player_0", "player_1")
RENDER_MODES = ["ansi", "rgb_array"]
ONLY_ROW = np.zeros(1, np.int64)
NEXT_GAME = 1  # the salt that turns a game's seed into that of the game after it


class GameEnv:
    """The part of an environment that does not depend on whose interface it has."""

    metadata: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": 2}

    def __init__(
        self, game: str | CompiledGame, render_mode: str | None = None, **options: Any
    ) -> None:
        if render_mode is not None and render_mode not in RENDER_MODES:
            raise unknown("render mode", str(render_mode), RENDER_MODES)
        variant = find_game(game, **options)
        assert isinstance(variant, CompiledGame)
        self.game = variant
        self.view = self._view()
        self.render_mode = render_mode
        self.metadata = {**self.metadata, "name": self.game.name}
        self.seeds = np.zeros(0, np.int64)
        """The seed of each game in progress."""
        self._batch: Batch | None = None

    @property
    def batch(self) -> Batch:
        if self._batch is None:
            raise ResetNeeded("Call reset() before using the environment.")
        return self._batch

    def action_name(self, action: Any) -> str:
        """The action as people write it, in the current position."""
        batch = self.game.batch(ONLY_ROW) if self._batch is None else self._batch
        return self.game.action_name(batch.states[0], int(self.view.read(action)))

    def fen(self) -> str:
        """The position in Forsyth-Edwards Notation, for a game that has it."""
        return self.game.fen_of(self.batch.states[0])

    def seat(self, agent: str) -> int:
        if agent not in AGENTS[: self.game.seats]:
            raise unknown("agent", str(agent), AGENTS[: self.game.seats])
        return AGENTS.index(agent)

    def render(self) -> Any:
        return self._frame(self.batch.states[0]) if self.render_mode else None

    def _view(self) -> View:
        return self.game.view()

    def _frame(self, state: Ints) -> str | Array:
        return (
            self.game.text(state) if self.render_mode == "ansi" else picture(self.game.tiles(state))
        )

    def _begin(self, seed: Any, count: int = 1) -> None:
        """Start `count` games: from `seed` upwards, from a list, or with none, the next ones."""
        if seed is None and self._batch is not None:
            self.seeds = derive(self.seeds, NEXT_GAME)
        else:
            first = secrets.randbits(SEED_BITS) if seed is None else seed
            seeds: Any = [int(first) + row for row in range(count)] if _is_seed(first) else first
            if np.shape(seeds) != (count,) or not all(map(_is_seed, seeds)):
                raise InputError(f"A seed is a whole number, 0 or more, not {seed!r}.")
            self.seeds = np.array([int(each) & MAX_SEED for each in seeds])
        self._batch = self.game.batch(self.seeds)


def _is_seed(value: Any) -> bool:
    return isinstance(value, int | np.integer) and bool(value >= 0)
