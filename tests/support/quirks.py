"""A user's file of environments that bend their interfaces, or have subtle faults."""

import os
import random
import time

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, make
from pettingzoo.utils import BaseParallelWrapper, turn_based_aec_to_parallel

calls = 0


class Walk(gymnasium.Env):
    """Walk for 30 steps among pebbles. Only a long run to the right reaches the treasure."""

    observation_space = spaces.Box(-50, 50, (2,))
    action_space = spaces.Discrete(3)

    def __init__(self, dice="own", every=0, fault="raise", pay=1):
        self.dice, self.every, self.fault, self.pay = dice, every, fault, pay
        self.once = random.Random(0)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        if self.dice == "global":
            random.seed(seed)
        self.position = self.steps = 0
        return self.observation(), {}

    def step(self, action):
        global calls
        calls += 1
        if self.every and calls % self.every == 0:
            if self.fault == "crash":
                os._exit(1)
            time.sleep(600 * (self.fault == "hang"))
            raise RuntimeError("slipped")
        self.position, self.steps = self.position + action - 1, self.steps + 1
        pebble, treasure = self.position == 2, self.position == 22
        return self.observation(), self.pay * (pebble + 5 * treasure), self.steps == 30, False, {}

    def observation(self):
        dice = {"own": self.np_random, "once": self.once}.get(self.dice, random)
        return np.array([self.position, dice.random()])


class Logistic(gymnasium.Env):
    """A chaotic map, in which any rounding error soon changes the course of a game."""

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(0.2, 0.8)
        return [self.x], {}

    def step(self, action):
        self.x = 3.99 * self.x * (1 - self.x)
        return [self.x], self.x, self.x < 0.0101, False, {}


class Switches(gymnasium.Env):
    """A game of six steps, whose action pays if its last part is the one unmasked at that step."""

    observation_space = spaces.Discrete(1)

    def __init__(self, sizes=(3, 4), key="action_mask", ragged=False):
        self.action_space = spaces.MultiDiscrete(sizes)
        self.sizes, self.key, self.ragged = sizes, key, ragged

    def reset(self, seed=None, options=None):
        self.steps = 0
        return 0, {self.key: self.parts()}

    def step(self, action):
        reward = action[-1] == self.steps % self.sizes[-1]
        self.steps += 1
        return 0, reward, self.steps == 6, False, {self.key: self.parts()}

    def parts(self):
        *others, last = self.sizes
        parts = [*(np.ones(size) for size in others), np.arange(last) == self.steps % last]
        return parts if self.ragged else np.concatenate(parts)


class Maskable(Switches):
    def __init__(self, sizes=(3, 4)):
        super().__init__(sizes, key="other")

    def action_masks(self):
        return self.parts()


def wrapped(sizes=(3, 4)):
    return gymnasium.wrappers.TimeLimit(gymnasium.wrappers.OrderEnforcing(Maskable(sizes)), 50)


def narrowed():
    return gymnasium.wrappers.TransformAction(Maskable(), lambda a: [0, a], spaces.Discrete(4))


class Duel(AECEnv):
    """A game that pays each agent the number it names. `pays` picks how rewards are reported."""

    possible_agents = ("a", "b")
    metadata = {}  # noqa: RUF012
    render_mode = None

    def __init__(self, pays):
        self.pays = pays

    def observation_space(self, agent):
        return spaces.Discrete(3)

    def action_space(self, agent):
        return spaces.Discrete(4)

    def observe(self, agent):
        return len(self.named)

    def action_masks(self, agent):
        return [agent == "a", 1, 1, agent == "b"]

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.named = ["a", "b"], "a", {}
        self.rewards, self._cumulative_rewards = {"a": 0, "b": 0}, {"a": 0, "b": 0}
        self.terminations, self.truncations = {"a": False, "b": False}, {"a": False, "b": False}
        self.infos = {"a": {}, "b": {}}

    def step(self, action):
        agent, self.agent_selection = self.agent_selection, "b"
        if action is None:
            self.agents.remove(agent)
            if self.pays == "dead step":
                self.rewards = dict(self.named)
            self.agent_selection = "a"
            return
        self.named[agent] = action
        if agent == "b":
            self.terminations = {"a": True, "b": True}
            paid = {"equally": {"a": 1, "b": 1}, "disputed": {"a": 0.5, "b": 0}}
            if self.pays in ("rewards", *paid):
                self.rewards = paid.get(self.pays, dict(self.named))
                self._accumulate_rewards()
            if self.pays in ("last", "disputed"):
                self._cumulative_rewards = dict(self.named)


def turns_as_parallel(wrap=False):
    env = turn_based_aec_to_parallel(make("aec", "classic/tictactoe-v3"))
    return BaseParallelWrapper(env) if wrap else env
