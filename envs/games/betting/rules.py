"""The betting game's state layout and compiled rules. An action is the number of chips to bet."""

import numpy as np

from sparring.core.arrays import Bytes, Floats, Ints
from sparring.core.jit import compiled
from sparring.envs.compiled.rules import Rules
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
    """Write 5 int32: our chips, their chips, our wins, their wins, and the matches played."""
    observation = out.view(np.int32)
    observation[0], observation[1] = state[CHIPS + seat], state[CHIPS + 1 - seat]
    observation[2], observation[3] = state[WINS + seat], state[WINS + 1 - seat]
    observation[4] = state[PLAYED]


RULES = Rules(legal, apply, observe)
