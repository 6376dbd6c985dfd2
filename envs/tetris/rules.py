"""Tetris's rules. Action `rotation * columns + x` drops the piece with its left edge in column x.

After the fields below, a state has each column's height, and then the grid at a byte a cell, row by
row from the top.
"""

import numpy as np

from sparring.envs.arrays import Bytes, Floats, Ints
from sparring.envs.compiled import compiled, inlined
from sparring.envs.rules import Rules
from sparring.envs.state import (
    HEADER,
    MOVERS,
    SCORE,
    STEPS,
    TRUNCATED,
    end,
    roll,
)
from sparring.envs.tetris.pieces import BOX, NAMES, NEEDS, OFFSETS, ROTATIONS, SHAPES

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
    for cell in range(4):
        down, across = OFFSETS[piece, rotation, cell, 0], OFFSETS[piece, rotation, cell, 1]
        top = max(top, state[STACKS + x + across] + down + 1)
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
def _with_room_at(window: int, state: Ints, column: int) -> int:
    """Move a window of four columns' room, laid out as in `NEEDS`, on to this column."""
    room = min(state[ROWS] - state[STACKS + column], BOX) if column < state[COLUMNS] else 0
    return int(window >> BOX | (1 << room) - 1 << 3 * BOX)


@compiled
def _first_window(state: Ints) -> int:
    return _with_room_at(_with_room_at(_with_room_at(0, state, 0), state, 1), state, 2)


@compiled
def legal(state: Ints, seat: int, out: Ints) -> int:
    count, columns, window, needs = 0, state[COLUMNS], _first_window(state), NEEDS[state[PIECE]]
    for x in range(columns):
        window = _with_room_at(window, state, x + BOX - 1)
        for rotation in range(ROTATIONS):
            out[count] = rotation * columns + x
            count += not needs[rotation] & ~window
    return count


@compiled
def has_room(state: Ints) -> bool:
    window, needs = _first_window(state), NEEDS[state[PIECE]]
    for x in range(state[COLUMNS]):
        window, fits = _with_room_at(window, state, x + BOX - 1), False
        for rotation in range(ROTATIONS):
            fits |= not needs[rotation] & ~window
        if fits:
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
        state[TRUNCATED] = state[MOVERS]
        end(state, OUT_OF_TIME)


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


RULES = Rules(legal, apply, observe, deal)
