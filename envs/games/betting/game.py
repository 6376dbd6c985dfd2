"""The betting game's options, spaces and rendering."""

import itertools

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field

from sparring.core.arrays import Ints
from sparring.core.seeds import MAX_SEED, derive
from sparring.envs.compiled.drawing import BLUE, RED, Tile
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.compiled.rules import Rules
from sparring.envs.games.betting.rules import (
    CHIPS,
    ENDINGS,
    MATCHES,
    PLAYED,
    RULES,
    STATE_SIZE,
    WINS,
)
from sparring.envs.state import BOTH, blank_state

START_SALT = 2


class Betting(CompiledGame):
    """A game of sealed bets: the higher bet wins each match, and most matches win the game."""

    name = "betting"
    summary = "sealed bets of 10 chips over 5 matches"
    hidden_information = False
    endings = ENDINGS
    simultaneous = True
    incidental = ("random_starts",)

    chips: int = Field(default=10, ge=1, le=1_000)
    matches: int = Field(default=5, ge=1, le=1_000)
    random_starts: float = Field(default=0.0, ge=0, le=1)
    """The fraction of games that start part way through, with any chips and any wins so far."""

    @property
    def logic(self) -> Rules:
        return RULES

    @property
    def action_count(self) -> int:
        return self.chips + 1

    @property
    def observation_space(self) -> Box:
        return Box(0, np.array([self.chips] * 2 + [self.matches] * 3), dtype=np.int32)

    def start(self, seeds: Ints) -> Ints:
        state = blank_state(STATE_SIZE, BOTH)
        state[CHIPS : CHIPS + 2], state[MATCHES] = self.chips, self.matches
        if not self.random_starts:
            return state
        states = np.tile(state, (len(seeds), 1))
        rows = np.flatnonzero(derive(seeds, START_SALT) < self.random_starts * MAX_SEED)
        draws = (derive(seeds[rows], START_SALT, salt) for salt in itertools.count())
        played = states[rows, PLAYED] = next(draws) % self.matches
        # Two cuts divide those matches into wins, ties and losses.
        cuts = np.sort([next(draws) % (played + 1) for _ in range(2)], axis=0)
        states[rows, WINS], states[rows, WINS + 1] = cuts[0], played - cuts[1]
        for seat in range(2):
            states[rows, CHIPS + seat] -= (played > 0) * (next(draws) % (self.chips + 1))
        return states

    def action_name(self, state: Ints, action: int) -> str:
        return f"bet {action}"

    def text(self, state: Ints) -> str:
        sides = [f"player_{s}: {state[CHIPS + s]} chips, {state[WINS + s]} won" for s in (0, 1)]
        return "\n".join([f"{state[PLAYED]} of {self.matches} matches played", *sides])

    def tiles(self, state: Ints) -> list[list[Tile]]:
        labels = [f"{state[PLAYED]} of {self.matches}", "chips", "wins"]
        return [[Tile("white", label) for label in labels]] + [
            [Tile(colour, f"player {seat}", "white")]
            + [Tile(label=f" {state[field + seat]} ") for field in (CHIPS, WINS)]
            for seat, colour in enumerate((BLUE, RED))
        ]
