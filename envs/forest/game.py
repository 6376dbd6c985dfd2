"""Forest, as the rest of Sparring sees it."""

import numpy as np
from gymnasium.spaces import Box

from sparring.envs.arrays import Ints
from sparring.envs.forest.rules import CELLS, ENDINGS, MARKS, RULES, SIDE, STATE_SIZE
from sparring.envs.game import Game
from sparring.envs.rules import Rules
from sparring.envs.state import blank_state

COLUMNS = "abcd"


class Forest(Game):
    name = "forest"
    summary = "four in a line on a 4x4 torus"
    endings = ENDINGS
    opening_steps = 2  # every position after two moves is still a draw, so no opening is unfair

    @property
    def rules(self) -> Rules:
        return RULES

    @property
    def action_count(self) -> int:
        return CELLS

    @property
    def observation_space(self) -> Box:
        return Box(0, 1, (SIDE, SIDE, 2), np.int8)

    def start(self, seeds: Ints) -> Ints:
        return blank_state(STATE_SIZE)

    def action_name(self, state: Ints, action: int) -> str:
        row, column = divmod(action, SIDE)
        return f"{COLUMNS[column]}{row + 1}"

    def text(self, state: Ints) -> str:
        crosses, noughts = state[MARKS], state[MARKS + 1]
        marks = [".XO"[(crosses >> cell & 1) + 2 * (noughts >> cell & 1)] for cell in range(CELLS)]
        rows = [[str(row + 1), *marks[SIDE * row : SIDE * (row + 1)]] for row in range(SIDE)]
        return "\n".join(" ".join(row) for row in [[" ", *COLUMNS], *rows])
