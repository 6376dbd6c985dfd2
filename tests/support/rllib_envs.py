"""A user's file of environments that are written for RLlib."""

import gymnasium
from gymnasium import spaces
from ray.rllib.env.multi_agent_env import MultiAgentEnv

OBSERVATIONS, ACTIONS = spaces.Discrete(4), spaces.Discrete(3)


class Auction(MultiAgentEnv):
    """First a bids and then b, each paying the other. Then both at once name their own reward.

    `style` is the way in which it declares its agents and spaces, and `ending` how it ends.
    """

    def __init__(self, config=None):
        super().__init__()
        self.options = dict(config)
        style, self.ending = config.pop("style", "possible_agents"), config.pop("ending", "all")
        if style in ("possible_agents", "methods", "no_spaces", "nine"):
            self.possible_agents = list("abcdefghi") if style == "nine" else ["a", "b"]
        if style == "agents":
            self.agents = ["a", "b"]
        if style == "old":
            self._agent_ids = {"b", "a"}
            self.observation_space, self.action_space = OBSERVATIONS, ACTIONS
        elif style == "methods":
            self.get_observation_space = lambda agent: OBSERVATIONS
            self.get_action_space = lambda agent: ACTIONS
        elif style not in ("undeclared", "no_spaces"):
            self.observation_spaces = dict.fromkeys("ab", OBSERVATIONS)
            self.action_spaces = dict.fromkeys("ab", ACTIONS)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return {"a": 0}, {}

    def step(self, actions):
        assert sorted(actions) == {0: ["a"], 1: ["b"], 2: ["a", "b"]}.get(self.steps, [])
        self.steps += 1
        both = dict.fromkeys("ab", self.steps)
        if self.steps == 1:
            return {"b": 1}, {"a": None, "b": actions["a"]}, {"__all__": False}, {}, {}
        if self.steps == 2:
            infos = {"a": {"action_mask": [1, 1, 0]}, "b": {"action_mask": [0, 1, 1]}}
            return both, {"a": actions["b"]}, {"__all__": False}, {}, infos | {"__common__": {}}
        if self.steps > 3:
            return {}, {"a": 10}, {"__all__": self.ending == "idle"}, {}, {}
        observations, terminateds, truncateds = {
            "all": (both, {"__all__": True}, {}),
            "truncated": (both, {"__all__": False}, {"__all__": True}),
            "unobserved": ({}, {"__all__": False}, {"__all__": True}),
            "each": (both, {"a": True}, {"b": True}),
            "stranger": ({"c": 0}, {}, {}),
        }.get(self.ending, ({}, {"__all__": False}, {}))
        return observations, actions, terminateds, truncateds, {}


def from_config(env_config):
    return Auction(env_config)


def from_keywords(style):
    return Auction({"style": style})


class Configured(gymnasium.Env):
    """A game of one step, which keeps the config that it was given."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def __init__(self, config=None):
        self.config = config

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, action, True, False, {}
