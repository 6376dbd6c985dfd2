"""Tiny compiled games with known answers: simultaneous moves, chance and truncation."""

import numpy as np
from gymnasium.spaces import Box

from sparring.core.jit import compiled
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.compiled.rules import Rules
from sparring.envs.state import (
    BOTH,
    FIRST,
    HEADER,
    SCORE,
    STEPS,
    TRUNCATED,
    blank_state,
    end,
    roll,
    settle,
)


@compiled
def legal(state, seat, out):
    out[0], out[1] = 0, 1
    return 2


@compiled
def observe(state, seat, out):
    out[0], out[1] = seat, state[HEADER]


@compiled
def match_pennies(state, actions, rewards):
    settle(state, rewards, 1, 1 if actions[0] == actions[1] else -1)


@compiled
def gamble(state, actions, rewards):
    """Take 4, or roll for 0 to 5. A roll of 0 or 1 shows, and then action 1 pays 12."""
    if state[STEPS] == 2:
        state[SCORE] = 12 * actions[0]
    elif actions[0] == 0:
        state[SCORE] = 4
    else:
        state[SCORE] = roll(state, 6)
        if state[SCORE] < 2:
            state[HEADER] = 1
            return
    rewards[0] += state[SCORE]
    end(state, 1)


@compiled
def idle(state, actions, rewards):
    """Give a reward of 1 for every step, and truncate the game at the third."""
    rewards[0] += 1
    if state[STEPS] == 3:
        state[TRUNCATED] = 1
        end(state, 1)


class Toy(CompiledGame):
    endings = ("illegal move", "done")

    @property
    def action_count(self):
        return 2

    @property
    def observation_space(self):
        return Box(0, 1, (2,), np.uint8)

    def start(self, seeds):
        return blank_state(HEADER + 1, BOTH if self.simultaneous else FIRST)


class Pennies(Toy):
    """Matching pennies: seat 0 wins if the two actions are equal."""

    name = "pennies"
    simultaneous = True

    @property
    def logic(self):
        return Rules(legal, match_pennies, observe)


class Gamble(Toy):
    """A one-player game in which rolling is worth (12 + 12 + 2 + 3 + 4 + 5) / 6, which beats 4."""

    name = "gamble"
    seats = 1
    chance = True

    @property
    def logic(self):
        return Rules(legal, gamble, observe)


class Idle(Toy):
    name = "idle"
    seats = 1

    @property
    def logic(self):
        return Rules(legal, idle, observe)


GAMBLE, IDLE = f"{__file__}:Gamble", f"{__file__}:Idle"
