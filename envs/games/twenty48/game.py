"""2048's options, spaces, symmetries and rendering."""

from typing import ClassVar, Literal

import numpy as np
from gymnasium.spaces import Box

from sparring.core.arrays import Ints
from sparring.envs.afterstates import Afterstates
from sparring.envs.compiled.drawing import INK, Tile
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.compiled.rules import Rules
from sparring.envs.game import Game
from sparring.envs.games.twenty48.afterstates import HALVES
from sparring.envs.games.twenty48.board import CELLS, MAX_EXPONENT, SIDE
from sparring.envs.games.twenty48.rules import (
    BOARD,
    CHANNELS,
    ENDINGS,
    HIGHEST_EXPONENT,
    RULES,
    STANDARD,
    STATE_SIZE,
)
from sparring.envs.state import SCORE, blank_state
from sparring.envs.symmetries import Symmetries, square_images

MOVES = ("up", "down", "left", "right")
MOVE_OFFSETS, INNER_CELL = np.array([-SIDE, SIDE, -1, 1]), SIDE + 1
IMAGES = square_images(SIDE)


class Twenty48(CompiledGame):
    """The game 2048, under the default rules with shaped rewards or under the standard rules."""

    name = "2048"
    summary = "slide and merge tiles; rules=standard is the game of the records"
    hidden_information = False
    endings = ENDINGS
    seats = 1
    chance = True
    counted_facts: ClassVar = {"max_tile": "Largest tile"}

    rules: Literal["default", "standard"] = "default"

    @property
    def logic(self) -> Rules:
        return RULES

    @property
    def action_count(self) -> int:
        return len(MOVES)

    @property
    def observation_space(self) -> Box:
        return Box(0, 255, (SIDE, SIDE, CHANNELS), np.uint8)

    @property
    def symmetries(self) -> Symmetries:
        # A move is the offset from an inner cell to its neighbour, so it maps as those two do.
        offsets = IMAGES[:, INNER_CELL + MOVE_OFFSETS] - IMAGES[:, [INNER_CELL]]
        return Symmetries.of_board(
            IMAGES, CHANNELS, (offsets[:, :, None] == MOVE_OFFSETS).argmax(axis=2)
        )

    @property
    def afterstates(self) -> Afterstates:
        return Afterstates(HALVES, np.full(CELLS, MAX_EXPONENT + 1), 2 * CELLS, IMAGES)

    def scores_like(self, other: Game) -> bool:
        """Return whether `other` is 2048, since both sets of rules move and score alike."""
        return other.name == self.name

    def start(self, seeds: Ints) -> Ints:
        state = blank_state(STATE_SIZE)
        state[STANDARD] = self.rules == "standard"
        return state

    def facts(self, states: Ints) -> dict[str, Ints]:
        return {"max_tile": 1 << states[:, HIGHEST_EXPONENT]}

    def action_name(self, state: Ints, action: int) -> str:
        return MOVES[action]

    def text(self, state: Ints) -> str:
        rows = ["".join(f"{1 << e if e else '.':>6}" for e in row) for row in _exponents(state)]
        return "\n".join([*rows, f"score {state[SCORE]}"])

    def tiles(self, state: Ints) -> list[list[Tile]]:
        return [[_tile(exponent) for exponent in row] for row in _exponents(state)]


def _exponents(state: Ints) -> list[list[int]]:
    rows: list[list[int]] = (state[BOARD] >> 4 * np.arange(CELLS) & 15).reshape(SIDE, -1).tolist()
    return rows


def _tile(exponent: int) -> Tile:
    """Return a cell's tile, coloured from pale yellow through red to deep purple."""
    if not exponent:
        return Tile()
    fill = f"hsl({(60 - 9 * exponent) % 360}, 75%, {88 - 4 * exponent}%)"
    return Tile(fill, f"{1 << exponent:^3}", INK if exponent < 7 else "white")
