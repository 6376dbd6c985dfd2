"""The betting game's rules. An action is a bet."""

import numpy as np

from sparring.envs.arrays import Bytes, Floats, Ints
from sparring.envs.compiled import compiled
from sparring.envs.rules import Rules
from sparring.envs.state import HEADER, settle

CHIPS = HEADER  # two fields, by seat
WINS = CHIPS + 2  # two fields, by seat
PLAYED = WINS + 2
MATCHES = PLAYED + 1
STATE_SIZE = MATCHES + 1

ENDINGS = ("illegal move", "last match")
LAST_MATCH = 1


@compiled
def legal(state: Ints, seat: int, out: Ints) -> int:
    for bet in range(state[CHIPS + seat] + 1):
        out[bet] = bet
    return int(state[CHIPS + seat] + 1)


@compiled
def apply(state: Ints, bets: Ints, rewards: Floats) -> None:
    for seat in range(2):
        state[CHIPS + seat] -= bets[seat]
        state[WINS + seat] += bets[seat] > bets[1 - seat]
    state[PLAYED] += 1
    if state[PLAYED] == state[MATCHES]:
        settle(state, rewards, LAST_MATCH, np.sign(state[WINS] - state[WINS + 1]))


@compiled
def observe(state: Ints, seat: int, out: Bytes) -> None:
    """My chips, their chips, my wins, their wins, matches finished."""
    seen = out.view(np.int32)
    seen[0], seen[1] = state[CHIPS + seat], state[CHIPS + 1 - seat]
    seen[2], seen[3] = state[WINS + seat], state[WINS + 1 - seat]
    seen[4] = state[PLAYED]


RULES = Rules(legal, apply, observe)
