"""Forest's spaces, symmetries and rendering."""

import numpy as np
from gymnasium.spaces import Box

from sparring.core.arrays import Ints
from sparring.envs.compiled.drawing import BLUE, RED, Tile
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.compiled.rules import Rules
from sparring.envs.games.forest.rules import CELLS, ENDINGS, MARKS, RULES, SIDE, STATE_SIZE
from sparring.envs.games.forest.symmetry import IMAGES
from sparring.envs.state import blank_state
from sparring.envs.symmetries import Symmetries

COLUMNS = "abcd"
TILES = {".": Tile(), "X": Tile(label="X", ink=BLUE), "O": Tile(label="O", ink=RED)}


class Forest(CompiledGame):
    """Tic-tac-toe on a 4x4 torus, in which four in a line win."""

    name = "forest"
    summary = "four in a line on a 4x4 torus"
    hidden_information = False
    endings = ENDINGS

    @property
    def opening_steps(self) -> int:
        return 2  # every position after two moves is still a draw, so no opening is unfair

    @property
    def logic(self) -> Rules:
        return RULES

    @property
    def action_count(self) -> int:
        return CELLS

    @property
    def observation_space(self) -> Box:
        return Box(0, 1, (SIDE, SIDE, 2), np.int8)

    @property
    def symmetries(self) -> Symmetries:
        return Symmetries.of_board(IMAGES, 2, IMAGES)

    def start(self, seeds: Ints) -> Ints:
        return blank_state(STATE_SIZE)

    def action_name(self, state: Ints, action: int) -> str:
        row, column = divmod(action, SIDE)
        return f"{COLUMNS[column]}{row + 1}"

    def text(self, state: Ints) -> str:
        rows = [[str(number), *row] for number, row in enumerate(_marks(state), 1)]
        return "\n".join(" ".join(row) for row in [[" ", *COLUMNS], *rows])

    def tiles(self, state: Ints) -> list[list[Tile]]:
        return [[TILES[mark] for mark in row] for row in _marks(state)]


def _marks(state: Ints) -> list[list[str]]:
    """Return the board as rows of "X", "O" and "."."""
    crosses, noughts = state[MARKS], state[MARKS + 1]
    marks = [".XO"[(crosses >> cell & 1) + 2 * (noughts >> cell & 1)] for cell in range(CELLS)]
    return [marks[start : start + SIDE] for start in range(0, CELLS, SIDE)]
