"""Tetris's rules. Action `rotation * columns + x` drops the piece with its left edge in column x.

After the fields below, a state has each column's height, and then the grid at a byte a cell, row by
row from the top.
"""

import numpy as np

from sparring.core.arrays import Bytes, Floats, Ints
from sparring.core.jit import compiled, inline_allocating
from sparring.envs.compiled.rules import Rules
from sparring.envs.games.tetris.pieces import BOX, CLEARANCES, NAMES, OFFSETS, ROTATIONS, SHAPES
from sparring.envs.state import (
    HEADER,
    MOVERS,
    SCORE,
    STEPS,
    TRUNCATED,
    end,
    roll,
)

ROWS, COLUMNS, TIME_LIMIT, PIECE, LINES, COLUMN_HEIGHTS = range(HEADER, HEADER + 6)
NO_LIMIT = -1
PIECES = len(NAMES)

ENDINGS = ("illegal move", "no room", "time limit")
NO_ROOM, OUT_OF_TIME = 1, 2
POINTS = np.array([0, 40, 100, 300, 1200])  # by the lines cleared at once


def state_size(rows: int, columns: int) -> int:
    """Return the number of int64 fields in the state of a grid of this size."""
    return COLUMN_HEIGHTS + columns + -(-rows * columns // 8)


@inline_allocating
def grid_of(state: Ints) -> Bytes:
    """Return the grid as a flat view of the state: (rows * columns,)."""
    return state[COLUMN_HEIGHTS + state[COLUMNS] :].view(np.uint8)[: state[ROWS] * state[COLUMNS]]


@compiled
def resting_top(state: Ints, rotation: int, x: int) -> int:
    """Return the height above the floor at which the top of the piece comes to rest."""
    piece, top = state[PIECE], 0
    for cell in range(4):
        down, across = OFFSETS[piece, rotation, cell, 0], OFFSETS[piece, rotation, cell, 1]
        top = max(top, state[COLUMN_HEIGHTS + x + across] + down + 1)
    return top


@compiled
def drop(state: Ints, rotation: int, x: int) -> tuple[int, int]:
    """Land the piece and clear lines. Return the lines cleared, and the piece's cells in them."""
    rows, columns, grid = state[ROWS], state[COLUMNS], grid_of(state)
    top_row = rows - resting_top(state, rotation, x)
    offsets = OFFSETS[state[PIECE], rotation]
    for cell in range(4):
        row, column = top_row + offsets[cell, 0], x + offsets[cell, 1]
        grid[row * columns + column] = 1
        state[COLUMN_HEIGHTS + column] = max(state[COLUMN_HEIGHTS + column], rows - row)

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
            height = state[COLUMN_HEIGHTS + column]
            while height and not grid[(rows - height) * columns + column]:
                height -= 1
            state[COLUMN_HEIGHTS + column] = height
    return lines, eroded


@compiled
def deal(state: Ints) -> None:
    state[PIECE] = roll(state, PIECES)


@compiled
def _shift_window(window: int, state: Ints, column: int) -> int:
    """Slide a window of four columns' clearance, laid out as in `CLEARANCES`, on to `column`."""
    room = min(state[ROWS] - state[COLUMN_HEIGHTS + column], BOX) if column < state[COLUMNS] else 0
    return int(window >> BOX | (1 << room) - 1 << 3 * BOX)


@compiled
def _first_window(state: Ints) -> int:
    """Return the clearance window after the first three columns."""
    return _shift_window(_shift_window(_shift_window(0, state, 0), state, 1), state, 2)


@compiled
def legal(state: Ints, seat: int, out: Ints) -> int:
    count, columns, window, required = (
        0,
        state[COLUMNS],
        _first_window(state),
        CLEARANCES[state[PIECE]],
    )
    for x in range(columns):
        window = _shift_window(window, state, x + BOX - 1)
        for rotation in range(ROTATIONS):
            out[count] = rotation * columns + x
            count += not required[rotation] & ~window
    return count


@compiled
def has_room(state: Ints) -> bool:
    """Return whether the current piece has any legal placement."""
    window, required = _first_window(state), CLEARANCES[state[PIECE]]
    for x in range(state[COLUMNS]):
        window, fits = _shift_window(window, state, x + BOX - 1), False
        for rotation in range(ROTATIONS):
            fits |= not required[rotation] & ~window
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
    """Write one row of int32: the grid, the piece in its 4x4 box, and the step count."""
    observation, grid = out.view(np.int32), grid_of(state)
    for cell in range(len(grid)):
        observation[cell] = grid[cell]
    offsets = OFFSETS[state[PIECE], 0]
    for cell in range(4):
        observation[len(grid) + BOX * offsets[cell, 0] + offsets[cell, 1]] = 1
    observation[len(grid) + BOX * BOX] = state[STEPS]


RULES = Rules(legal, apply, observe, deal)
