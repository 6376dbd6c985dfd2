"""Tetris's afterstates (the grid after a piece lands, before the next is drawn) and features."""

import numpy as np

from sparring.core.arrays import Bytes, Floats, Ints
from sparring.core.jit import allocating, compiled
from sparring.envs.afterstates import Halves
from sparring.envs.games.tetris.pieces import DISTINCT_ROTATIONS
from sparring.envs.games.tetris.rules import (
    COLUMN_HEIGHTS,
    COLUMNS,
    NO_ROOM,
    PIECE,
    PIECES,
    POINTS,
    ROWS,
    drop,
    grid_of,
    has_room,
    legal,
)
from sparring.envs.state import copy_state, end

MAX_COUNT = 3  # counts of cells are clipped to this
MAX_SLOPE = 3  # height differences between neighbouring columns are clipped to this
MAX_HEIGHT = 255


def feature_levels(rows: int, columns: int) -> Ints:
    """Return the number of values of each feature, in the order of `write_features`."""
    heights, counts = [min(rows, MAX_HEIGHT) + 1] * columns, [MAX_COUNT + 1] * (columns + 2 * rows)
    return np.array([*heights, *counts, *[2] * 2 * MAX_SLOPE * (columns - 1)])


@compiled
def write_features(state: Ints, out: Bytes) -> None:
    """Write the features of the grid into `out`.

    They are each column's height; each column's holes; each row's holes, and then how near to full
    each row is, from the floor up; and for each pair of neighbouring columns, whether the surface
    rises or falls by at least 1, 2 and 3.
    """
    rows, columns, grid = state[ROWS], state[COLUMNS], grid_of(state)
    column_holes, row_holes, fullness = out[columns:], out[2 * columns :], out[2 * columns + rows :]
    tallest = 0
    for column in range(columns):
        height = state[COLUMN_HEIGHTS + column]
        out[column], column_holes[column], tallest = (
            min(height, MAX_HEIGHT),
            0,
            max(tallest, height),
        )
    for level in range(rows):
        holes, filled, row = 0, 0, grid[(rows - 1 - level) * columns :]
        for column in range(columns if level < tallest else 0):
            hole = (row[column] == 0) & (level < state[COLUMN_HEIGHTS + column])
            holes, filled = holes + hole, filled + row[column]
            column_holes[column] = min(column_holes[column] + hole, MAX_COUNT)
        row_holes[level], fullness[level] = (
            min(holes, MAX_COUNT),
            max(MAX_COUNT + 1 + filled - columns, 0),
        )
    steps = fullness[rows:]
    for column in range(columns - 1):
        rise = state[COLUMN_HEIGHTS + column + 1] - state[COLUMN_HEIGHTS + column]
        for step in range(MAX_SLOPE):
            index = 2 * (MAX_SLOPE * column + step)
            steps[index], steps[index + 1] = rise > step, -rise > step


@allocating
def moves(state: Ints, actions: Ints, points: Floats, features: Bytes) -> int:
    """List the distinct placements with their points and features, as `Halves.moves` describes."""
    count, afterstate, columns = 0, np.empty_like(state), state[COLUMNS]
    for index in range(legal(state, 0, actions)):
        rotation, x = divmod(actions[index], columns)
        if rotation < DISTINCT_ROTATIONS[state[PIECE]]:
            copy_state(state, afterstate)
            actions[count], points[count] = actions[index], POINTS[drop(afterstate, rotation, x)[0]]
            write_features(afterstate, features[count])
            count += 1
    return count


@compiled
def reveal(state: Ints, action: int, piece: int) -> float:
    """Play the action with `piece` as the next piece, and return that outcome's probability."""
    if piece >= PIECES:
        return 0.0
    drop(state, action // state[COLUMNS], action % state[COLUMNS])
    state[PIECE] = piece
    if not has_room(state):
        end(state, NO_ROOM)
    return 1 / PIECES


HALVES = Halves(moves, reveal)
