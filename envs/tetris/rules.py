"""Tetris's rules. Action `rotation * columns + x` drops the piece with its left edge in column x.

After the fields below, a state has each column's height, and then the grid at a byte a cell, row by
row from the top.
"""

import numpy as np

from sparring.envs.arrays import Bytes, Floats, Ints
from sparring.envs.compiled import compiled, inlined
from sparring.envs.rules import Rules
from sparring.envs.state import HEADER, ILLEGAL_MOVE, SCORE, STEPS, TRUNCATED, end, roll
from sparring.envs.tetris.pieces import BOX, DEPTHS, NAMES, OFFSETS, ROTATIONS, SHAPES, WIDTHS

ROWS, COLUMNS, TIME_LIMIT, PIECE, LINES, STACKS = range(HEADER, HEADER + 6)
NO_LIMIT = -1
PIECES = len(NAMES)

ENDINGS = ("illegal move", "no room", "time limit")
NO_ROOM, OUT_OF_TIME = 1, 2
POINTS = np.array([0, 40, 100, 300, 1200])  # by the lines cleared at once


def state_size(rows: int, columns: int) -> int:
    return STACKS + columns + -(-rows * columns // 8)


@inlined
def grid_of(state: Ints) -> Bytes:
    """The cells, (rows * columns,), as a view."""
    return state[STACKS + state[COLUMNS] :].view(np.uint8)[: state[ROWS] * state[COLUMNS]]


@compiled
def resting_top(state: Ints, rotation: int, x: int) -> int:
    """How high above the floor the top of the piece comes to rest."""
    piece, top = state[PIECE], 0
    for column in range(WIDTHS[piece, rotation]):
        top = max(top, state[STACKS + x + column] + DEPTHS[piece, rotation, column])
    return top


@compiled
def drop(state: Ints, rotation: int, x: int) -> tuple[int, int]:
    """Land the piece and clear lines. Returns how many, and how many of its own cells they took."""
    rows, columns, grid = state[ROWS], state[COLUMNS], grid_of(state)
    top_row = rows - resting_top(state, rotation, x)
    offsets = OFFSETS[state[PIECE], rotation]
    for cell in range(4):
        row, column = top_row + offsets[cell, 0], x + offsets[cell, 1]
        grid[row * columns + column] = 1
        state[STACKS + column] = max(state[STACKS + column], rows - row)

    # From the top down, so that clearing a line does not move those still to be looked at.
    lines = eroded = 0
    for down in range(offsets[3, 0] + 1):
        start = (top_row + down) * columns
        filled = 0
        for column in range(columns):
            filled += grid[start + column]
        if filled == columns:
            lines += 1
            eroded += SHAPES[state[PIECE], rotation, down].sum()
            for cell in range(start + columns - 1, -1, -1):
                grid[cell] = grid[cell - columns] if cell >= columns else 0
    if lines:
        for column in range(columns):
            height = state[STACKS + column]
            while height and not grid[(rows - height) * columns + column]:
                height -= 1
            state[STACKS + column] = height
    return lines, eroded


@compiled
def deal(state: Ints) -> None:
    state[PIECE] = roll(state, PIECES)


@compiled
def legal(state: Ints, seat: int, out: Ints) -> int:
    count, columns = 0, state[COLUMNS]
    for rotation in range(ROTATIONS):
        for x in range(columns - WIDTHS[state[PIECE], rotation] + 1):
            out[count] = rotation * columns + x
            count += resting_top(state, rotation, x) <= state[ROWS]
    return count


@compiled
def has_room(state: Ints) -> bool:
    for rotation in range(ROTATIONS):
        for x in range(state[COLUMNS] - WIDTHS[state[PIECE], rotation] + 1):
            if resting_top(state, rotation, x) <= state[ROWS]:
                return True
    return False


@compiled
def apply(state: Ints, actions: Ints, rewards: Floats) -> None:
    rotation, x = divmod(actions[0], state[COLUMNS])
    lines, _ = drop(state, rotation, x)
    state[LINES] += lines
    state[SCORE] += POINTS[lines]
    rewards[0] += POINTS[lines]
    deal(state)
    if not has_room(state):
        end(state, NO_ROOM)
    elif state[STEPS] == state[TIME_LIMIT]:
        state[TRUNCATED] = 1
        end(state, OUT_OF_TIME)


@compiled
def foul(state: Ints, offenders: int, rewards: Floats) -> None:
    end(state, ILLEGAL_MOVE)


@compiled
def observe(state: Ints, seat: int, out: Bytes) -> None:
    """One row of int32: the grid, the piece in its box, and the step count."""
    seen, grid = out.view(np.int32), grid_of(state)
    for cell in range(len(grid)):
        seen[cell] = grid[cell]
    offsets = OFFSETS[state[PIECE], 0]
    for cell in range(4):
        seen[len(grid) + BOX * offsets[cell, 0] + offsets[cell, 1]] = 1
    seen[len(grid) + BOX * BOX] = state[STEPS]


RULES = Rules(legal, apply, observe, deal, foul)
