"""The grid once a piece has landed and before the next is drawn, and the features of that."""

import numpy as np

from sparring.envs.afterstates import Halves
from sparring.envs.arrays import Bytes, Floats, Ints
from sparring.envs.compiled import allocating, compiled
from sparring.envs.state import copy_state, end
from sparring.envs.tetris.pieces import DISTINCT
from sparring.envs.tetris.rules import (
    COLUMNS,
    NO_ROOM,
    PIECE,
    PIECES,
    POINTS,
    ROWS,
    STACKS,
    drop,
    grid_of,
    has_room,
    legal,
)

MOST = 3  # larger counts of cells are not told apart
STEPS = 3  # nor are larger steps in the surface
TALLEST = 255


def feature_levels(rows: int, columns: int) -> Ints:
    """In the order of `describe`."""
    heights, counts = [min(rows, TALLEST) + 1] * columns, [MOST + 1] * (columns + 2 * rows)
    return np.array([*heights, *counts, *[2] * 2 * STEPS * (columns - 1)])


@compiled
def describe(state: Ints, out: Bytes) -> None:
    """Each column's height, and its holes. Each row's holes, and how near to full it is, from the
    floor up. Then for each next column, whether the surface rises or falls by 1, 2 and 3."""
    rows, columns, grid = state[ROWS], state[COLUMNS], grid_of(state)
    column_holes, row_holes, fullness = out[columns:], out[2 * columns :], out[2 * columns + rows :]
    tallest = 0
    for column in range(columns):
        height = state[STACKS + column]
        out[column], column_holes[column], tallest = min(height, TALLEST), 0, max(tallest, height)
    for level in range(rows):
        holes, filled, row = 0, 0, grid[(rows - 1 - level) * columns :]
        for column in range(columns if level < tallest else 0):
            hole = (row[column] == 0) & (level < state[STACKS + column])
            holes, filled = holes + hole, filled + row[column]
            column_holes[column] = min(column_holes[column] + hole, MOST)
        row_holes[level], fullness[level] = min(holes, MOST), max(MOST + 1 + filled - columns, 0)
    steps = fullness[rows:]
    for column in range(columns - 1):
        rise = state[STACKS + column + 1] - state[STACKS + column]
        for step in range(STEPS):
            place = 2 * (STEPS * column + step)
            steps[place], steps[place + 1] = rise > step, -rise > step


@allocating
def moves(state: Ints, actions: Ints, points: Floats, features: Bytes) -> int:
    count, after, columns = 0, np.empty_like(state), state[COLUMNS]
    for place in range(legal(state, 0, actions)):
        rotation, x = divmod(actions[place], columns)
        if rotation < DISTINCT[state[PIECE]]:
            copy_state(state, after)
            actions[count], points[count] = actions[place], POINTS[drop(after, rotation, x)[0]]
            describe(after, features[count])
            count += 1
    return count


@compiled
def reveal(state: Ints, action: int, piece: int) -> float:
    if piece >= PIECES:
        return 0.0
    drop(state, action // state[COLUMNS], action % state[COLUMNS])
    state[PIECE] = piece
    if not has_room(state):
        end(state, NO_ROOM)
    return 1 / PIECES


HALVES = Halves(moves, reveal)
