"""The example's Connect Four, with the very observation that OpenSpiel's has, and no symmetries."""

import numpy as np
from gymnasium.spaces import Box

from examples import connect_four
from examples.connect_four import COLUMNS, DISCS, HEIGHT, ROWS
from sparring.core.arrays import Bytes, Ints
from sparring.envs import kit


@kit.compiled
def observe(state: Ints, seat: int, out: Bytes) -> None:
    for cell in range(ROWS * COLUMNS):
        bit = cell % COLUMNS * HEIGHT + cell // COLUMNS
        plane = 2 - 2 * (state[DISCS] >> bit & 1) - (state[DISCS + 1] >> bit & 1)
        out[plane * ROWS * COLUMNS + cell] = 1


class ConnectFour(connect_four.ConnectFour):
    @property
    def logic(self) -> kit.Rules:
        return kit.Rules(connect_four.legal, connect_four.apply, observe)

    @property
    def observation_space(self) -> Box:
        return Box(0, 1, (3 * ROWS * COLUMNS,), np.int8)

    @property
    def symmetries(self) -> None:
        return None
