"""The header that starts every game's state, and the moves on it that all games share.

A state is one row of int64: this header, then the game's own fields from `HEADER` on. It holds all
there is to know, options and the random stream included, so copying the row copies the game.
"""

import numpy as np

from sparring.envs.arrays import Floats, Ints
from sparring.envs.compiled import compiled, merged
from sparring.envs.seeds import below, mix

MOVERS = 0  # bit s is set while seat s must act: both bits for a simultaneous move, none at the end
STEPS = 1  # steps taken so far
SCORE = 2  # two seats: the result for seat 0 (+1, 0, -1). One seat: the game's own score
ENDING = 3  # why the game ended, as an index into `Game.endings`
TRUNCATED = 4  # if a limit cut the game short, the MOVERS that it would have gone on with
CHANCE = 5  # the seed of the next random draw
HEADER = 6

NOBODY, FIRST, SECOND, BOTH = 0, 1, 2, 3  # values of MOVERS
ILLEGAL_MOVE = 0  # the first ending of every game


def blank_state(size: int, movers: int = FIRST) -> Ints:
    state = np.zeros(size, np.int64)
    state[MOVERS] = movers
    return state


@merged
def copy_state(source: Ints, target: Ints) -> None:
    for field in range(len(source)):
        target[field] = source[field]


@merged
def fingerprint(state: Ints, salt: int) -> int:
    """A hash of the position, by which a search tells the outcomes of chance apart."""
    key = mix(salt, state[MOVERS])
    for field in range(HEADER, len(state)):
        key = mix(key, state[field])
    return key


@compiled
def must_act(state: Ints, seat: int) -> bool:
    return bool(state[MOVERS] >> seat & 1)


@compiled
def sole_mover(state: Ints) -> int:
    """The seat to move, in a game of turns."""
    return int(state[MOVERS] >> 1)


@compiled
def roll(state: Ints, sides: int) -> int:
    """The game's next random integer in [0, sides)."""
    state[CHANCE] += 1
    return below(state[CHANCE], sides)


@compiled
def end(state: Ints, ending: int) -> None:
    state[MOVERS] = NOBODY
    state[ENDING] = ending


@compiled
def settle(state: Ints, rewards: Floats, ending: int, result: int) -> None:
    """End a two-seat game with `result` for seat 0, and pay it out."""
    end(state, ending)
    state[SCORE] = result
    rewards[0] += result
    rewards[1] -= result


@compiled
def forfeit(state: Ints, offenders: int, rewards: Floats) -> None:
    """The usual answer to a masked action: the game ends, and of two seats the offender loses.

    If both offend at once, they draw.
    """
    if len(rewards) == 1:
        end(state, ILLEGAL_MOVE)
    else:
        settle(state, rewards, ILLEGAL_MOVE, (offenders >> 1) - (offenders & 1))


@compiled
def deal_nothing(state: Ints) -> None:
    """The deal of a game that starts without chance."""
