"""Tetris's options, spaces and rendering."""

from typing import Any

import numpy as np
from gymnasium import spaces
from pydantic import Field

from sparring.core.arrays import Array, Ints
from sparring.envs.afterstates import Afterstates
from sparring.envs.compiled.drawing import BLUE, RED, Tile
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.compiled.rules import Rules
from sparring.envs.compiled.views import View
from sparring.envs.games.tetris import rules
from sparring.envs.games.tetris.afterstates import HALVES, feature_levels
from sparring.envs.games.tetris.pieces import BOX, NAMES, ROTATIONS, SHAPES
from sparring.envs.state import SCORE, blank_state

MAX_STEPS = 2**31 - 1


class Tetris(CompiledGame):
    """Tetris by placements, after Jumanji's environment."""

    name = "tetris"
    summary = "place 400 pieces on a 10x10 grid, by column and rotation"
    hidden_information = False
    endings = rules.ENDINGS
    seats = 1
    chance = True
    incidental = ("time_limit",)

    num_rows: int = Field(default=10, ge=BOX, le=256)
    num_cols: int = Field(default=10, ge=BOX, le=256)
    time_limit: int | None = Field(default=400, ge=1, le=MAX_STEPS)

    @property
    def logic(self) -> Rules:
        return rules.RULES

    @property
    def action_count(self) -> int:
        return ROTATIONS * self.num_cols

    @property
    def observation_space(self) -> spaces.Box:
        cells = np.ones(self.num_rows * self.num_cols + BOX * BOX, np.int32)
        return spaces.Box(0, np.append(cells, self.time_limit or MAX_STEPS), dtype=np.int32)

    @property
    def afterstates(self) -> Afterstates:
        return Afterstates(HALVES, feature_levels(self.num_rows, self.num_cols), len(NAMES))

    def start(self, seeds: Ints) -> Ints:
        state = blank_state(rules.state_size(self.num_rows, self.num_cols))
        state[rules.ROWS], state[rules.COLUMNS] = self.num_rows, self.num_cols
        state[rules.TIME_LIMIT] = self.time_limit or rules.NO_LIMIT
        return state

    def view(self) -> View:
        return TetrisView(self)

    def facts(self, states: Ints) -> dict[str, Ints]:
        return {"lines": states[:, rules.LINES].copy()}

    def action_name(self, state: Ints, action: int) -> str:
        rotation, x = divmod(action, self.num_cols)
        return f"column {x} at {90 * rotation} degrees"

    def grid(self, state: Ints) -> Array:
        """Return the grid as a view of the state: (rows, columns)."""
        return rules.grid_of(state).reshape(self.num_rows, self.num_cols)

    def text(self, state: Ints) -> str:
        status = f"next {NAMES[state[rules.PIECE]]}, score {state[SCORE]}"
        return "\n".join(
            [*(" ".join(".#"[cell] for cell in row) for row in self.grid(state)), status]
        )

    def tiles(self, state: Ints) -> list[list[Tile]]:
        """Return the grid's tiles, with the piece to place drawn above them."""
        above = np.pad(SHAPES[state[rules.PIECE], 0], ((0, 0), (0, self.num_cols - BOX)))
        piece = [[Tile(RED if cell else "white") for cell in row] for row in above]
        return piece + [
            [Tile(BLUE) if cell else Tile() for cell in row] for row in self.grid(state)
        ]


class TetrisView(View):
    """The environment's format: a Dict observation, and the action `(x, rotation)`."""

    def __init__(self, game: Tetris) -> None:
        super().__init__(game.observation_space, game.action_count)
        self._rows, self._columns = game.num_rows, game.num_cols
        self.action_space = spaces.MultiDiscrete([game.num_cols, ROTATIONS])
        self.observation_space = spaces.Dict(
            grid=spaces.Box(0, 1, (game.num_rows, game.num_cols), np.int32),
            tetromino=spaces.Box(0, 1, (BOX, BOX), np.int32),
            action_mask=spaces.Box(0, 1, (ROTATIONS, game.num_cols), np.int8),
            step_count=spaces.Box(0, game.time_limit or MAX_STEPS, (), np.int32),
        )

    def observations(self, observations: Array, masks: Array) -> Any:
        batch_shape, cells = observations.shape[:-1], self._rows * self._columns
        return {
            "grid": observations[..., :cells].reshape(*batch_shape, self._rows, self._columns),
            "tetromino": observations[..., cells:-1].reshape(*batch_shape, BOX, BOX),
            "action_mask": self.masks(masks),
            "step_count": observations[..., -1],
        }

    def masks(self, masks: Array) -> Array:
        return masks.reshape(*masks.shape[:-1], ROTATIONS, self._columns)

    def action(self, index: int) -> Any:
        return np.array([index % self._columns, index // self._columns])

    def action_indices(self, actions: Array) -> Ints:
        x, rotation = actions[..., 0], actions[..., 1]
        inside = (x >= 0) & (x < self._columns) & (rotation >= 0) & (rotation < ROTATIONS)
        return np.where(inside, x + self._columns * (rotation * inside), -1)
