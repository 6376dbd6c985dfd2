"""Users' games that are small enough to solve, or that show or hide something on a page."""

import os

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import AECEnv

from sparring.envs import kit
from sparring.envs.symmetries import square_images

CELLS = kit.HEADER  # 0, or the seat that has the cell, counted from 1
LAST, REMEMBERS, CORNER, DRAWS, OVERRUNS, SECRET = range(CELLS + 9, CELLS + 15)
LINES = np.array([*(GRID := np.arange(9).reshape(3, 3)), *GRID.T, [0, 4, 8], [2, 4, 6]])


@kit.compiled
def free_cells(state, seat, out):
    count = 0
    for cell in range(9):
        if not state[CELLS + cell]:
            out[count] = cell
            count += 1
    return count


@kit.compiled
def mark(state, actions, rewards):
    seat, won = kit.sole_mover(state), False
    state[CELLS + actions[seat]], state[LAST] = seat + 1, actions[seat] * state[REMEMBERS]
    for line in LINES:
        won |= state[CELLS + line[0]] & state[CELLS + line[1]] & state[CELLS + line[2]] != 0
    if state[DRAWS] and state[kit.STEPS] == 9:
        kit.roll(state, 2)
    if won or state[kit.STEPS] == 9:
        kit.settle(
            state,
            rewards,
            1,
            (1 - 2 * seat) * won + (state[CORNER] and not won and state[CELLS] == 1),
        )
    else:
        state[kit.MOVERS] ^= kit.BOTH


@kit.compiled
def observe_marks(state, seat, out):
    for cell in range(9):
        out[2 * cell] = state[CELLS + cell] == seat + 1
        out[2 * cell + 1] = state[CELLS + cell] == 2 - seat and not state[SECRET]
    if state[OVERRUNS] and state[kit.STEPS] == 8:
        out[18] = 0


class TicTacToe(kit.CompiledGame):
    """It does not say whether it has hidden information."""

    endings = ("illegal move", "over")
    action_count = property(lambda _: 9)
    observation_space = property(lambda _: Box(0, 1, (3, 3, 2), np.int8))
    logic = property(lambda _: kit.Rules(free_cells, mark, observe_marks))

    symmetric: bool = False
    remembers: bool = False  # the last move, which nothing depends on
    corner: bool = False  # whether the first cell turns a draw into seat 0's win
    draws: bool = False
    overruns: bool = False
    secret: bool = False

    @property
    def symmetries(self):
        images = square_images(3)
        return kit.Symmetries.of_board(images, 2, images) if self.symmetric else None

    def start(self, seeds):
        state = kit.blank_state(SECRET + 1)
        state[REMEMBERS:] = self.remembers, self.corner, self.draws, self.overruns, self.secret
        return state

    def tiles(self, state):
        marks = [kit.Tile(label=" XO"[state[CELLS + n]], action=n) for n in range(9)]
        return [marks[:3], marks[3:6], marks[6:]]


class OpenTicTacToe(TicTacToe):
    hidden_information = False


class BlindTicTacToe(TicTacToe):
    hidden_information = True

    def render_observation(self, state, seat):
        return [[kit.Tile(label="x" * int(mark == seat + 1)) for mark in state[CELLS:LAST]]]


COINS = np.array([3, 9, 1, 2, 7, 4, 8, 5])
LEFT, TAKEN, POT = range(kit.HEADER, kit.HEADER + 3)


@kit.compiled
def either_end(state, seat, out):
    out[0], out[1] = 0, 1
    return 2


@kit.compiled
def take_coin(state, actions, rewards):
    """Take a coin from one end of the row. After a 9, the same seat takes another."""
    seat = kit.sole_mover(state)
    coin = COINS[len(COINS) - 1 - state[TAKEN] + state[LEFT] if actions[seat] else state[LEFT]]
    state[LEFT], state[TAKEN] = state[LEFT] + 1 - actions[seat], state[TAKEN] + 1
    rewards[seat] += coin
    if len(rewards) == 2:
        state[POT + seat] += coin  # which the other seat pays at the end
        state[kit.MOVERS] ^= kit.BOTH * (coin != 9)
    else:
        state[kit.SCORE] += coin
    if state[TAKEN] == len(COINS) * len(rewards) // 2:
        for payer in range(len(rewards)):
            rewards[payer] -= state[POT + 1 - payer]
        kit.end(state, 1)


@kit.compiled
def observe_row(state, seat, out):
    out[0], out[1] = state[LEFT], state[TAKEN]


class Coins(kit.CompiledGame):
    endings = ("illegal move", "over")
    hidden_information, utility = False, "zero_sum"
    action_count = property(lambda _: 2)
    observation_space = property(lambda _: Box(0, 8, (2,), np.int8))
    logic = property(lambda _: kit.Rules(either_end, take_coin, observe_row))

    def start(self, seeds):
        return kit.blank_state(POT + 2)


class SoloCoins(Coins):
    seats, utility = 1, "general_sum"


class Guess(AECEnv):
    """One agent picks a number, and the other guesses it. Its rendering shows the number."""

    metadata = {"render_modes": ["ansi"]}  # noqa: RUF012
    possible_agents = ("picker", "guesser")

    def __init__(self, is_secret=True, is_dealt=False):
        self.is_secret, self.is_dealt, self.render_mode = is_secret, is_dealt, None

    def observation_space(self, agent):
        return Discrete(4)

    def action_space(self, agent):
        return Discrete(3, start=1)

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.number = list(self.possible_agents), "picker", 0
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos = {agent: {} for agent in self.agents}
        self.card = (seed or 0) % 3 * self.is_dealt  # which only the picker sees

    def observe(self, agent):
        return self.card if agent == "picker" else 0 if self.is_secret else self.number

    def step(self, action):
        if self.terminations[self.agent_selection]:
            return self._was_dead_step(action)
        if self.number:
            paid = 1 if action == self.number else -1
            self.rewards = {"picker": -paid, "guesser": paid}
            self.terminations = dict.fromkeys(self.agents, True)
        self.number, self.agent_selection = self.number or action, "guesser"
        return self._accumulate_rewards()

    def render(self):
        return f"\x1b[1m<b>number {self.number}</b>\x1b[0m" if self.render_mode == "ansi" else None


class Walk(gymnasium.Env):
    """Three steps along a line, which it draws in one of several ways."""

    observation_space, action_space = Discrete(4), Discrete(2)

    def __init__(self, drawing="print", render_mode=None):
        self.drawing, self.render_mode = drawing, render_mode
        self.metadata = {"render_modes": ["ansi", "rgb_array"] * (drawing == "no pygame")}

    def reset(self, seed=None, options=None):
        self.place = self.steps = 0
        return 0, {}

    def step(self, action):
        self.place, self.steps = self.place + action, self.steps + 1
        return self.place, float(action), self.steps == 3, False, {}

    def action_name(self, action):
        return ("stay", "go")[action]

    def render(self):
        match self.drawing:
            case "print":
                print("." * self.place + "@")
            case "image":
                return np.full((900, 600, 3), 80 * self.place, np.uint8)
            case "style":
                return [[kit.Tile("red; background: url(x)")]]
            case "no pygame" if self.render_mode == "ansi":
                return "text"
            case "crash":
                os._exit(1)
            case _:
                raise KeyError("paint")
        return None
