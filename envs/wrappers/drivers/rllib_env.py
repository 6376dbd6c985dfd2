"""The driver for RLlib's `MultiAgentEnv`. It never imports Ray: the user's code has, if need be."""

import sys
from collections.abc import Mapping
from typing import Any

from gymnasium import spaces

from sparring.core.errors import InputError
from sparring.envs.wrappers.drivers.base import NamedAgentsDriver, env_layers, unpack_reset

ALL_AGENTS = "__all__"
MAX_IDLE_STEPS = 1000  # consecutive steps in which no agent acts


class MultiAgentDriver(NamedAgentsDriver):
    """Drives a `MultiAgentEnv`: the agents that get an observation act next, unless they are done.

    So they may take turns, act at once, or mix the two, and only play shows which.
    """

    def attach(self, observation: Any, info: Any) -> None:
        self._record_step(observation, {}, {}, info)

    def step(self, actions: Mapping[int, int]) -> list[float]:
        previous = self.observations
        rewards = super().step(actions)
        # A truncation that came with no final observation is bootstrapped from the one before.
        if not (self.observations or self.truncated) and len(self.terminated) < len(self.agents):
            self.truncated = {s: last for s, last in previous.items() if s not in self.terminated}
        return rewards

    def _find_agents(self, env: Any) -> list[Any]:
        if agent_ids := getattr(env, "_agent_ids", None):
            # RLlib lists the agents from this set, whose order differs from process to process.
            inner = (getattr(layer, "possible_agents", ()) for layer in [*env_layers(env)][1:])
            return list(
                next(filter(None, inner), sorted(env.possible_agents or agent_ids, key=str))
            )
        if env.possible_agents or len(env.agents) > 1:
            return list(env.possible_agents or env.agents)
        by_agent = env.action_spaces or env.action_space
        if not (agents := by_agent if isinstance(by_agent, dict | spaces.Dict) else env.agents):
            raise InputError("its constructor must set possible_agents")
        return list(agents)

    def _spaces(self) -> list[tuple[Any, Any]]:
        env = self.env
        found = [(env.get_observation_space(a), env.get_action_space(a)) for a in self.agents]
        if any(space is None for pair in found for space in pair):
            raise InputError("its constructor must set observation_spaces and action_spaces")
        return found

    def _reset(self, seed: int) -> None:
        self.attach(*unpack_reset(self.env.reset(seed=seed)))
        if not self.observations:
            raise InputError("its reset must return an observation for an agent")

    def _step(self, actions: dict[int, Any]) -> list[Any]:
        by_agent = {self.agents[seat]: action for seat, action in actions.items()}
        totals: list[Any] = [0.0] * len(self.agents)
        for _ in range(MAX_IDLE_STEPS):
            observations, rewards, terminateds, truncateds, infos = self.env.step(by_agent)
            for seat, agent in enumerate(self.agents):  # whether or not the agent acted
                totals[seat] = totals[seat] + (rewards.get(agent) or 0.0)
            if self._record_step(observations, terminateds, truncateds, infos) or self.observations:
                return totals
            by_agent = {}  # as in RLlib, an episode goes on while nobody acts
        raise InputError(f"it stops giving observations, but does not set {ALL_AGENTS!r}")

    def _record_step(
        self, observations: Any, terminateds: Any, truncateds: Any, infos: Any
    ) -> bool:
        """Record the dictionaries by agent, and return whether the episode is over."""
        if not isinstance(observations, Mapping) or observations.keys() - set(self.agents):
            raise InputError(f"its observations must be a dict with keys among {self.agents}")
        over = True
        for seat, agent in enumerate(self.agents):
            if seat in self.terminated or seat in self.truncated:
                continue
            # An agent's own flag comes first: `make_multi_agent` terminates all at a time limit.
            terminated = terminateds.get(agent) or (
                terminateds.get(ALL_AGENTS) and not truncateds.get(agent)
            )
            truncated = truncateds.get(agent) or truncateds.get(ALL_AGENTS)
            if terminated or agent in observations:
                info = (infos or {}).get(agent)
                self._record(seat, observations.get(agent), info, bool(terminated), bool(truncated))
            over = over and bool(terminated or truncated)
        return over


def multi_agent_classes() -> tuple[type, ...]:
    """Return `MultiAgentEnv` for `isinstance`, or no class at all if RLlib is not loaded."""
    module = sys.modules.get("ray.rllib.env.multi_agent_env")
    return (module.MultiAgentEnv,) if module else ()


def without_pettingzoo_wrapper(env: Any) -> Any:
    """Return the environment inside RLlib's `PettingZooEnv` or `ParallelPettingZooEnv`, or `env`.

    The former loses the first info, and with it a mask. A subclass may change the game, and stays.
    """
    if module := sys.modules.get("ray.rllib.env.wrappers.pettingzoo_env"):
        if type(env) is module.PettingZooEnv:
            return env.env
        if type(env) is module.ParallelPettingZooEnv:
            return env.par_env
    return env
