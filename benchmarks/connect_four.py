"""Connect Four as a compiled game, with the very observation that OpenSpiel's has."""

import numpy as np
from gymnasium.spaces import Box

from sparring.core.arrays import Bytes, Floats, Ints
from sparring.envs import kit

ROWS, COLUMNS = 6, 7
HEIGHT = ROWS + 1  # bits in a column. The top one stays empty, so that no line wraps
DISCS = kit.HEADER  # a bitboard for each seat


@kit.compiled
def legal(state: Ints, seat: int, out: Ints) -> int:
    taken, count = state[DISCS] | state[DISCS + 1], 0
    for column in range(COLUMNS):
        out[count] = column
        count += not taken >> (column * HEIGHT + ROWS - 1) & 1
    return count


@kit.compiled
def apply(state: Ints, actions: Ints, rewards: Floats) -> None:
    seat, taken, won = kit.sole_mover(state), state[DISCS] | state[DISCS + 1], False
    state[DISCS + seat] |= (taken + (1 << actions[seat] * HEIGHT)) & ~taken
    for step in (1, HEIGHT - 1, HEIGHT, HEIGHT + 1):
        pairs = state[DISCS + seat] & state[DISCS + seat] >> step
        won |= pairs & pairs >> 2 * step != 0
    if won or state[kit.STEPS] == ROWS * COLUMNS:
        kit.settle(state, rewards, 1, won * (1 - 2 * seat))
    else:
        state[kit.MOVERS] ^= kit.BOTH


@kit.compiled
def observe(state: Ints, seat: int, out: Bytes) -> None:
    for cell in range(ROWS * COLUMNS):
        bit = cell % COLUMNS * HEIGHT + cell // COLUMNS
        plane = 2 - 2 * (state[DISCS] >> bit & 1) - (state[DISCS + 1] >> bit & 1)
        out[plane * ROWS * COLUMNS + cell] = 1


class ConnectFour(kit.CompiledGame):
    endings = ("illegal move", "over")
    hidden_information = False

    @property
    def logic(self) -> kit.Rules:
        return kit.Rules(legal, apply, observe)

    @property
    def action_count(self) -> int:
        return COLUMNS

    @property
    def observation_space(self) -> Box:
        return Box(0, 1, (3 * ROWS * COLUMNS,), np.int8)

    def start(self, seeds: Ints) -> Ints:
        return kit.blank_state(DISCS + 2)
