"""The restart strategy (Matsuzaki, 2017): a game that has ended is played again from halfway.

Most games are lost in late positions, which play from the initial state seldom reaches. Each
restart begins halfway between the last one and the end that it came to, with new chance outcomes.
"""

from typing import NamedTuple, Self

import numpy as np

from sparring.core.arrays import Ints
from sparring.core.jit import inline
from sparring.envs.state import RNG_STATE, copy_state

MAX_STATES = 1_024  # of one game. A longer one restarts from the middle of these
RECORDED, RESTARTS = range(2)  # indices into the counts


class GameRecord(NamedTuple):
    """States of the game in play, at even intervals since it last started."""

    states: Ints  # (MAX_STATES, fields)
    counts: Ints  # (2,): the states that are RECORDED, and the game's RESTARTS so far

    @classmethod
    def of(cls, state: Ints) -> Self:
        return cls(np.zeros((MAX_STATES, len(state)), np.int64), np.zeros(2, np.int64))


@inline
def record_state(record: GameRecord, state: Ints) -> None:
    if record.counts[RECORDED] < len(record.states):
        copy_state(state, record.states[record.counts[RECORDED]])
        record.counts[RECORDED] += 1


@inline
def restart_or_reset(record: GameRecord, most_restarts: int, initial: Ints, state: Ints) -> None:
    """Replace a terminal `state` by the middle one of the record, or else by the `initial` one."""
    recorded, record.counts[RECORDED] = record.counts[RECORDED], 0
    if recorded and record.counts[RESTARTS] < most_restarts:
        copy_state(record.states[(recorded - 1) // 2], state)
        state[RNG_STATE] = initial[RNG_STATE]
        record.counts[RESTARTS] += 1
    else:
        copy_state(initial, state)
        record.counts[RESTARTS] = 0
