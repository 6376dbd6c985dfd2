"""A user's file, with environments, players and networks. Tests name it by its path."""

import random
import threading
import types

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv


class Corridor(gymnasium.Env):
    """Walk right to the door. Actions are -1, 0 and 1, and the info masks the wall."""

    def __init__(self, length=4, fault=None):
        self.length, self.fault = length, fault
        self.observation_space = spaces.Discrete(length + 1)
        self.action_space = spaces.Discrete(3, start=-1)
        if fault == "lock":
            self.lock = threading.Lock()

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        return self.position if self.fault == "bare" else (self.position, self.info())

    def step(self, action):
        assert self.position + action >= 0, "walked into the wall"
        self.position += action
        if self.fault == "old":
            return self.position, 0, False, {}
        reward = {"nan": np.nan, None: -0.5, "lock": -0.5}[self.fault]
        return self.position, reward, self.position == self.length, False, self.info()

    def info(self):
        mask = [self.position > 0, True, True]
        return {"action_mask": {"short": mask[:2], "empty": [0] * 3}.get(self.fault, mask)}


class Lottery(gymnasium.Env):
    """A game of guessing a coin toss. The action has two parts, each with a mask."""

    observation_space = spaces.Dict(a=spaces.MultiBinary(2), b=spaces.Box(-np.inf, np.inf, ()))
    action_space = spaces.MultiDiscrete([2, 3])

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.observation = {"a": np.ones(2, np.int8), "b": np.float32(7)}
        return self.observation, {"action_mask": (np.ones(2), np.array([0, 0, 1]))}

    def step(self, action):
        assert action in self.action_space
        assert action[1] == 2
        return self.observation, float(action[0] == self.np_random.integers(2)), True, False, {}


class Toss(gymnasium.Env):
    """A game of guessing a coin toss, with its own generator and values outside its spaces."""

    observation_space = spaces.Box(-1e6, 1e6, (1,))
    action_space = spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.coin = types.SimpleNamespace(generator=random.Random(seed))
        return {"observation": [0.5], "action_mask": [1, 1]}, {}

    def step(self, action):
        return None, np.array([action == self.coin.generator.randrange(2)]), True, False, {}


class Roles(ParallelEnv):
    """A game with one observation, where seat N is paid for action N and seat 0 ends first."""

    possible_agents = (0, 1)

    def observation_space(self, agent):
        return spaces.Discrete(1)

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents, self.round = [0, 1], 0
        return {0: 0, 1: 0}, {}

    def step(self, actions):
        self.round += 1
        self.agents = [1] if self.round < 3 else []
        rewards = {agent: float(action == agent) for agent, action in actions.items()}
        return {1: 0}, rewards, {0: self.round == 1}, {1: self.round == 3}, {}


class Hunt(ParallelEnv):
    """The seats differ in all their spaces. Each is paid for a move of its own, for two rounds."""

    def __init__(self, agents=("fox", "hen")):
        self.possible_agents = list(agents)

    def observation_space(self, agent):
        return spaces.Discrete(3) if agent == "fox" else spaces.Box(0, 9, (2, 2), np.int8)

    def action_space(self, agent):
        return spaces.Discrete(2 if agent == "fox" else 5)

    def reset(self, seed=None, options=None):
        self.agents, self.round = self.possible_agents[:], 0
        return self.observations(), {"fox": {}, "hen": {}}

    def step(self, actions):
        assert all(actions[agent] in self.action_space(agent) for agent in self.agents)
        self.round += 1
        rewards = {"fox": 10 + (actions["fox"] == 1), "hen": 10 + (actions["hen"] == 3)}
        cut = dict.fromkeys(self.agents, self.round == 2)
        self.agents = [] if self.round == 2 else self.agents
        return self.observations(), rewards, dict.fromkeys(cut, False), cut, {"fox": {}, "hen": {}}

    def observations(self):
        return {"fox": self.round, "hen": np.full((2, 2), self.round, np.int8)}


class Twice(AECEnv):
    """The first agent moves twice running, and then the other once. A move pays its number."""

    def __init__(self):
        self.possible_agents = ["a", "b"]

    def observation_space(self, agent):
        return spaces.Discrete(4)

    def action_space(self, agent):
        return spaces.Discrete(3)

    def observe(self, agent):
        return self.moves

    def reset(self, seed=None, options=None):
        self.agents, self.moves, self.agent_selection = ["a", "b"], 0, "a"
        self.rewards, self._cumulative_rewards = {"a": 0, "b": 0}, {"a": 0, "b": 0}
        self.terminations, self.truncations = {"a": False, "b": False}, {"a": False, "b": False}
        self.infos = {"a": {"action_mask": np.array([1, 1, 0])}, "b": {}}

    def step(self, action):
        if self.moves == 3:
            self._was_dead_step(action)
            return
        self.rewards = {"a": 0, "b": 0, self.agent_selection: action}
        self.moves += 1
        self.agent_selection = "b" if self.moves == 2 else "a"
        self.terminations = dict.fromkeys(self.agents, self.moves == 3)


SHARED = Corridor()


def always_the_same():
    return SHARED


def nothing():
    return None


def nth_legal(game, index=0):
    return lambda observation, mask, rng: np.flatnonzero(mask)[index]


def constant(game, action):
    return lambda observation, mask, rng: action


class Linear(torch.nn.Module):
    def __init__(self, observation_space, action_count):
        super().__init__()
        self.drop = torch.nn.Dropout(0.1)
        self.layer = torch.nn.Linear(observation_space.low.size, action_count + 1)

    def forward(self, observations):
        outputs = self.layer(self.drop(observations.flatten(1)))
        return outputs[:, 1:], outputs[:, :1]


class NoValue(Linear):
    def forward(self, observations):
        return super().forward(observations)[0]
