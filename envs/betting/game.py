"""The betting game, as the rest of Sparring sees it."""

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field

from sparring.envs.arrays import Ints
from sparring.envs.betting.rules import CHIPS, ENDINGS, MATCHES, PLAYED, RULES, STATE_SIZE, WINS
from sparring.envs.drawing import BLUE, RED, Tile
from sparring.envs.game import Game
from sparring.envs.rules import Rules
from sparring.envs.state import BOTH, blank_state


class Betting(Game):
    name = "betting"
    summary = "sealed bets of 10 chips over 5 matches"
    endings = ENDINGS
    simultaneous = True

    chips: int = Field(default=10, ge=1, le=1_000)
    matches: int = Field(default=5, ge=1, le=1_000)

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
        return state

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
