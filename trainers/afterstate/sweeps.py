"""TD(lambda) on n-tuple tables: play a stretch of a game, then go back over it and learn.

Going backwards, each afterstate's target rests on a value that has only just been corrected. With
temporal coherence (Beal and Smith, 1999), each entry has a step size of its own: the sum of its
errors over the sum of their sizes. That stays near 1 while they point one way, and falls as they
cancel out.
"""

from typing import NamedTuple, Self

import numpy as np

from sparring.envs.afterstates import Halves
from sparring.envs.arrays import Array, Bytes, Floats, Ints
from sparring.envs.compiled import compiled, merged
from sparring.envs.game import Game
from sparring.envs.rules import Rules, play
from sparring.envs.state import MOVERS, SCORE, STEPS, TRUNCATED, copy_state
from sparring.players.afterstates.tuples import Tables, find_entries, room_for_entries, value_of
from sparring.players.instructions import prefetch

STRETCH = 64  # moves. What they touched is still in the processor's cache on the way back
MOVES, ERRORS, GAMES, SCORES, LENGTHS, TOTALS = range(6)  # places in the totals
SUM, SIZE = 0, 1  # of an entry's errors
TINY = np.float32(1e-6)


class Lesson(NamedTuple):
    """How the tables learn."""

    errors: Floats  # (entries, 2): SUM and SIZE. With no rows, there is no temporal coherence
    step_size: float
    gamma: float
    td_lambda: float


class Desk(NamedTuple):
    """The game that a runner is playing, and room to work on it."""

    state: Ints
    rewards: Floats
    # The moves that it has now, a row for each.
    actions: Ints
    points: Floats
    features: Bytes
    entries: Array
    # The afterstates that wait to be learned from, and the points of the move that led to each.
    trail: Array
    trail_points: Floats
    trail_length: Ints  # (1,)

    @classmethod
    def of(cls, game: Game, state: Ints, tables: Tables) -> Self:
        assert game.afterstates
        most, features = game.most_legal, len(game.afterstates.levels)
        moves = np.zeros(most, np.int64), np.zeros(most), np.zeros((most, features), np.uint8)
        trail = room_for_entries(tables, STRETCH), np.zeros(STRETCH), np.zeros(1, np.int64)
        return cls(state, np.zeros(1), *moves, room_for_entries(tables, most), *trail)


@compiled
def sweep(
    rules: Rules,
    halves: Halves,
    tables: Tables,
    lesson: Lesson,
    desk: Desk,
    starts: Ints,
    quota: int,
    totals: Floats,
) -> None:
    """Play and learn until `totals` has `quota` moves, or new games have used up the `starts`."""
    state, used = desk.state, 0
    while totals[MOVES] < quota and used < len(starts):
        _take_best(rules, halves, tables, desk)
        totals[MOVES] += 1
        if desk.trail_length[0] == STRETCH or not state[MOVERS]:
            totals[ERRORS] += _go_back(tables, lesson, desk)
        if not state[MOVERS]:
            totals[GAMES] += 1
            totals[SCORES] += state[SCORE]
            totals[LENGTHS] += state[STEPS]
            copy_state(starts[used], state)
            used += 1


@merged
def _take_best(rules: Rules, halves: Halves, tables: Tables, desk: Desk) -> None:
    count = halves.moves(desk.state, desk.actions, desk.points, desk.features)
    for move in range(count):
        find_entries(tables, desk.features[move], desk.entries[move])
    best, most = 0, -np.inf
    for move in range(count):
        merit = desk.points[move] + value_of(tables, desk.entries[move])
        best, most = move if merit > most else best, max(merit, most)
    step = desk.trail_length[0]
    copy_state(desk.entries[best], desk.trail[step])
    desk.trail_points[step], desk.trail_length[0] = desk.points[best], step + 1
    play(rules, desk.state, desk.actions[best:], desk.rewards)


@merged
def _go_back(tables: Tables, lesson: Lesson, desk: Desk) -> float:
    """Correct the trail's afterstates, and return the sum of |error|.

    Unless the game has really ended, the last one only lends its value. If the game goes on, it
    starts the next stretch.
    """
    last, goes_on = desk.trail_length[0] - 1, desk.state[MOVERS] != 0
    has_ended, total, target = not (goes_on or desk.state[TRUNCATED]), 0.0, 0.0
    for step in range(last, -1, -1):
        if len(lesson.errors):
            for lookup in range(tables.lookups.size):
                prefetch(lesson.errors, desk.trail[max(step - 2, 0), lookup])
        value = float(value_of(tables, desk.trail[step]))
        if step < last or has_ended:
            total += abs(target - value)
            value += _correct(tables, lesson, desk.trail[step], np.float32(target - value))
            value += lesson.td_lambda * (target - value)
        target = lesson.gamma * (desk.trail_points[step] + value)
    copy_state(desk.trail[last], desk.trail[0])
    desk.trail_length[0] = goes_on
    return total


@merged
def _correct(tables: Tables, lesson: Lesson, entries: Array, error: np.float32) -> float:
    """Share the error out among the entries. Returns how far their sum has moved."""
    errors, count = lesson.errors, tables.lookups.size
    share, moved = np.float32(lesson.step_size * error / count), np.float32(0)
    for lookup in range(count):
        entry, change = entries[lookup], share
        if len(errors):
            so_far, size = errors[entry, SUM], errors[entry, SIZE]
            change *= (abs(so_far) + TINY) / (size + TINY)
            errors[entry, SUM], errors[entry, SIZE] = so_far + error, size + abs(error)
        tables.weights[entry] += change
        moved += change
    return float(moved)
