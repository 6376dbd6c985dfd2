"""Connect Four as a compiled game. docs/connect-four.md goes from this file to a strong agent.

A board is a bitboard for each seat. Bit `7 * column + row` is a cell, with rows from the bottom.
"""

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from sparring.envs import kit

Ints = NDArray[np.int64]

ROWS, COLUMNS, PLANES = 6, 7, 6
HEIGHT = ROWS + 1  # bits in a column. The top one stays empty, so that no line wraps
BOTTOM = sum(1 << column * HEIGHT for column in range(COLUMNS))
DIRECTIONS = 1, HEIGHT - 1, HEIGHT, HEIGHT + 1  # as shifts: up, down right, right, up right
DISCS = kit.HEADER  # the two bitboards follow the header
FOUR_IN_A_LINE, FULL_BOARD = 1, 2


@kit.compiled
def winning_cells(discs: int) -> int:
    """Return the cells that make four in a line with three of these discs."""
    cells = 0
    for step in DIRECTIONS:
        cells |= discs << step & discs << 2 * step & (discs << 3 * step | discs >> step)
        cells |= discs >> step & discs >> 2 * step & (discs >> 3 * step | discs << step)
    return cells


@kit.compiled
def legal(state: Ints, seat: int, out: Ints) -> int:
    taken, count = state[DISCS] | state[DISCS + 1], 0
    for column in range(COLUMNS):
        if not taken >> (column * HEIGHT + ROWS - 1) & 1:
            out[count] = column
            count += 1
    return count


@kit.compiled
def apply(state: Ints, actions: Ints, rewards: NDArray[np.float64]) -> None:
    seat, taken = kit.sole_mover(state), state[DISCS] | state[DISCS + 1]
    disc = (taken + (1 << actions[seat] * HEIGHT)) & ~taken  # the carry finds the lowest free cell
    state[DISCS + seat] |= disc
    if disc & winning_cells(state[DISCS + seat]):
        kit.settle(state, rewards, FOUR_IN_A_LINE, 1 - 2 * seat)
    elif state[kit.STEPS] == ROWS * COLUMNS:
        kit.settle(state, rewards, FULL_BOARD, 0)
    else:
        state[kit.MOVERS] ^= kit.BOTH


@kit.compiled
def observe(state: Ints, seat: int, out: NDArray[np.uint8]) -> None:
    """Write each side's discs and its winning cells, the cells where a disc lands, and the seat.

    The seat matters: the first player's threats count on odd rows, and the second's on even ones.
    """
    mine, theirs = state[DISCS + seat], state[DISCS + 1 - seat]
    taken = mine | theirs
    threats = winning_cells(mine) & ~taken, winning_cells(theirs) & ~taken
    planes = mine, theirs, threats[0], threats[1], taken + BOTTOM, -seat  # -1 has every bit
    for plane, cells in enumerate(planes):
        for row in range(ROWS):
            for column in range(COLUMNS):
                out[(row * COLUMNS + column) * PLANES + plane] = cells >> column * HEIGHT + row & 1


class ConnectFour(kit.CompiledGame):
    """Drop a disc into one of seven columns. Four in a line win."""

    endings = ("illegal move", "four in a line", "full board")
    hidden_information = False

    @property
    def logic(self) -> kit.Rules:
        return kit.Rules(legal, apply, observe)

    @property
    def action_count(self) -> int:
        return COLUMNS

    @property
    def observation_space(self) -> Box:
        return Box(0, 1, (ROWS, COLUMNS, PLANES), np.int8)

    @property
    def symmetries(self) -> kit.Symmetries:
        """The board as it is, and in a mirror."""
        cells, columns = np.arange(ROWS * COLUMNS).reshape(ROWS, COLUMNS), np.arange(COLUMNS)
        images = np.array([cells.ravel(), cells[:, ::-1].ravel()])
        return kit.Symmetries.of_board(images, PLANES, np.array([columns, columns[::-1]]))

    @property
    def opening_steps(self) -> int:
        return 2

    def start(self, seeds: Ints) -> Ints:
        return kit.blank_state(DISCS + 2)

    def action_name(self, state: Ints, action: int) -> str:
        return "abcdefg"[action]

    def tiles(self, state: Ints) -> list[list[kit.Tile]]:
        """Return the board from the top down. A click on a tile drops a disc into its column."""

        def tile(row: int, column: int) -> kit.Tile:
            red, yellow = state[DISCS : DISCS + 2] >> column * HEIGHT + row & 1
            ink = "#e5484d" if red else "#ffd23f" if yellow else "#f1f2f4"
            return kit.Tile(fill="#2166ac", label="●", ink=ink, action=column)

        return [[tile(row, column) for column in range(COLUMNS)] for row in reversed(range(ROWS))]
