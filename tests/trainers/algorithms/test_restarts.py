"""Tests of the restart strategy's choice of the state that a game goes on from."""

import numpy as np

from sparring.envs.state import HEADER, RNG_STATE, STEPS, blank_state
from sparring.trainers.algorithms.afterstate.restarts import (
    MAX_STATES,
    GameRecord,
    record_state,
    restart_or_reset,
)


def starts_of(lengths, most_restarts):
    """Return the step and the seed that follow each of these stretches of recorded play."""
    state, starts = blank_state(HEADER), []
    record = GameRecord.of(state)
    for seed, length in enumerate(lengths, 1):
        for _ in range(length):
            state[STEPS] += 1
            record_state(record, state)
        initial = blank_state(HEADER)
        initial[RNG_STATE] = seed
        restart_or_reset(record, most_restarts, initial, state)
        starts.append(state[[STEPS, RNG_STATE]])
    return np.array(starts).T.tolist()


def test_each_restart_is_halfway_from_the_last_with_new_chance_until_the_limit():
    assert starts_of([100, 20, 8, 6], most_restarts=2) == [[50, 60, 0, 3], [1, 2, 3, 4]]


def test_a_game_that_ends_before_anything_is_recorded_gives_way_to_a_new_one():
    assert starts_of([10, 0, 4], most_restarts=10)[0] == [5, 0, 2]


def test_with_no_restarts_every_game_is_new():
    assert starts_of([100, 100], most_restarts=0)[0] == [0, 0]


def test_a_game_that_outgrows_the_record_restarts_from_the_middle_of_that():
    assert starts_of([5 * MAX_STATES], most_restarts=1)[0] == [MAX_STATES // 2]
