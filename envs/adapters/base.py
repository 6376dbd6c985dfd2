"""The base class of all adapters, which holds a batch of games, seeds it and renders it."""

import secrets
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from sparring.core.arrays import Array
from sparring.core.errors import InputError, unknown_name
from sparring.core.seeds import MAX_SEED, SEED_BITS, derive
from sparring.envs.compiled.compat import FenEnvMixin
from sparring.envs.compiled.drawing import render_tiles
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.compiled.views import View
from sparring.envs.game import Batch, Game
from sparring.envs.registry import find_game

RENDER_MODES = ["ansi", "rgb_array"]
ONLY_ROW = np.zeros(1, np.int64)  # the row indices of a batch of one game
NEXT_GAME_SALT = 1  # the salt that turns a game's seed into that of the game after it


class GameEnv(FenEnvMixin):
    """The part of an environment that Gymnasium, PettingZoo and RLlib adapters share."""

    metadata: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": 2}

    def __init__(self, game: str | Game, render_mode: str | None = None, **options: Any) -> None:
        self.game = find_game(game, **options)
        modes = RENDER_MODES if isinstance(self.game, CompiledGame) else ["ansi"]
        if render_mode is not None and render_mode not in modes:
            raise unknown_name("render mode", str(render_mode), modes)
        self.agent_names = tuple(f"player_{seat}" for seat in range(self.game.seats))
        self.view = self._make_view()
        self.render_mode = render_mode
        self.metadata = {**self.metadata, "name": self.game.name, "render_modes": modes}
        self.seeds = np.zeros(0, np.int64)
        """The seed of each game in progress."""
        self._batch: Batch | None = None

    @property
    def batch(self) -> Batch:
        if self._batch is None:
            raise ResetNeeded("Call reset() before using the environment.")
        return self._batch

    def action_name(self, action: Any) -> str:
        """Return the readable name of the action in the current position."""
        batch = self.game.batch(ONLY_ROW) if self._batch is None else self._batch
        seat = int(batch.legal_counts[0].argmax())
        return batch.action_name(0, seat, int(self.view.read(action)))

    def seat(self, agent: str) -> int:
        """Return the player index of the agent with this name."""
        if agent not in self.agent_names:
            raise unknown_name("agent", str(agent), self.agent_names)
        return self.agent_names.index(agent)

    def render(self) -> Any:
        return self._render_row(0) if self.render_mode else None

    def _make_view(self) -> View:
        if isinstance(self.game, CompiledGame):
            return self.game.view()
        return View(self.game.observation_space, self.game.action_count)

    def _render_row(self, row: int) -> str | Array:
        if self.render_mode == "ansi":
            return self.batch.text(row)
        assert isinstance(self.game, CompiledGame)
        return render_tiles(self.game.tiles(self.batch.states[row]))

    def _start_games(self, seed: Any, count: int = 1) -> None:
        """Start `count` games, seeded from `seed` upwards, by a list, or by the last seeds."""
        if seed is None and self._batch is not None:
            self.seeds = derive(self.seeds, NEXT_GAME_SALT)
        else:
            first = secrets.randbits(SEED_BITS) if seed is None else seed
            seeds: Any = [int(first) + row for row in range(count)] if _is_seed(first) else first
            if np.shape(seeds) != (count,) or not all(map(_is_seed, seeds)):
                raise InputError(f"A seed is a whole number, 0 or more, not {seed!r}.")
            self.seeds = np.array([int(each) & MAX_SEED for each in seeds])
        self._batch = self.game.batch(self.seeds)


def _is_seed(value: Any) -> bool:
    return isinstance(value, int | np.integer) and bool(value >= 0)
