"""The header at the start of every game's state, and the operations on it that all games share.

A state is one row of int64: this header, then the game's own fields from `HEADER` on. It holds all
there is to know, options and the random stream included, so copying the row copies the game.
"""

import numpy as np

from sparring.core.arrays import Floats, Ints
from sparring.core.bits import highest_bit
from sparring.core.jit import compiled, inline
from sparring.core.seeds import mix, random_int

MOVERS = 0  # bit s is set while seat s must act: several for a simultaneous move, none at the end
STEPS = 1  # steps taken so far
SCORE = 2  # two seats: the result for seat 0 (+1, 0, -1). One seat: the game's score
ENDING = 3  # why the game ended, as an index into `Game.endings`
TRUNCATED = 4  # if a limit truncated the game, the MOVERS that it would have continued with
RNG_STATE = 5  # the seed of the next random draw
HEADER = 6  # the size of the header

NOBODY, FIRST, SECOND, BOTH = 0, 1, 2, 3  # values of MOVERS
ILLEGAL_MOVE = 0  # the first ending of every game


def blank_state(size: int, movers: int = FIRST) -> Ints:
    """Return a state of `size` zeros, in which the seats in `movers` are to act."""
    state = np.zeros(size, np.int64)
    state[MOVERS] = movers
    return state


@inline
def copy_state(source: Ints, target: Ints) -> None:
    for field in range(len(source)):
        target[field] = source[field]


@inline
def state_hash(state: Ints, salt: int) -> int:
    """Return a hash of the position, by which a search tells chance outcomes apart."""
    key = mix(salt, state[MOVERS])
    for field in range(HEADER, len(state)):
        key = mix(key, state[field])
    return key


@compiled
def must_act(state: Ints, seat: int) -> bool:
    return bool(state[MOVERS] >> seat & 1)


@compiled
def sole_mover(state: Ints) -> int:
    """Return the seat to move, in a turn-based game."""
    return highest_bit(state[MOVERS] | 1)


@compiled
def roll(state: Ints, sides: int) -> int:
    """Draw an integer in [0, sides) from the game's random stream."""
    state[RNG_STATE] += 1
    return random_int(state[RNG_STATE], sides)


@compiled
def end(state: Ints, ending: int) -> None:
    """End the game. `ending` is an index into `Game.endings`."""
    state[MOVERS] = NOBODY
    state[ENDING] = ending


@compiled
def settle(state: Ints, rewards: Floats, ending: int, result: int) -> None:
    """End a two-seat game, with the reward `result` for seat 0 and `-result` for seat 1."""
    end(state, ending)
    state[SCORE] = np.sign(result)
    rewards[0] += result
    rewards[1] -= result


@compiled
def forfeit(state: Ints, offenders: int, rewards: Floats) -> None:
    """End the game after an illegal action. This is the default for `Rules.foul`.

    With two seats the offender loses, and the game is drawn if both offend at once. With more,
    each offender is paid -1.
    """
    if len(rewards) == 2:
        settle(state, rewards, ILLEGAL_MOVE, (offenders >> 1) - (offenders & 1))
        return
    end(state, ILLEGAL_MOVE)
    for seat in range(len(rewards) if len(rewards) > 1 else 0):
        rewards[seat] -= offenders >> seat & 1


@compiled
def deal_nothing(state: Ints) -> None:
    """Do nothing. This is the default for `Rules.deal`, for a game with no random start."""
