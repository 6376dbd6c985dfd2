"""The drivers for PettingZoo's AEC and Parallel environments."""

import operator
from collections.abc import Sequence
from typing import Any

from pettingzoo import AECEnv
from pettingzoo.utils.conversions import turn_based_aec_to_parallel_wrapper
from pettingzoo.utils.wrappers import AssertOutOfBoundsWrapper, OrderEnforcingWrapper

from sparring.envs.wrappers.drivers.base import NamedAgentsDriver, env_layers, unpack_reset

REWARD_MISMATCH = (
    "The environment's last() reported a reward that its `rewards` never paid. Results go by "
    "`rewards`, so set that at every step, and call _accumulate_rewards()."
)
# These only check that calls come in order, and actions from the space, as a driver's always do.
CHECKING_WRAPPERS = OrderEnforcingWrapper, AssertOutOfBoundsWrapper
STEP_METHODS = frozenset({"step", "last", "observe"})


class AECDriver(NamedAgentsDriver):
    """Drives an `AECEnv`, in which the agents take turns.

    Rewards are read from `rewards`, or from `last()` for as long as `rewards` has paid none. Many
    environments never clear what `last()` reports, so it cannot be the first choice.
    """

    needs_observation = False
    _uses_rewards = False  # whether `rewards` has paid any in this game
    _reward_mismatch = False
    _unreported: Sequence[float] = ()  # what each seat has been paid since its last action

    def attach(self, observation: Any = None, info: Any = None) -> None:
        if self.env.agents:
            self._record_selected_agent(self.env)

    def notes(self) -> list[str]:
        return super().notes() + [REWARD_MISMATCH] * self._reward_mismatch

    def _reset(self, seed: int) -> None:
        self.env.reset(seed=seed)
        self._uses_rewards, self._unreported = False, [0.0] * len(self.agents)
        self._skip_done_agents(self.env, [0.0] * len(self.agents))

    def _step(self, actions: dict[int, Any]) -> list[Any]:
        ((mover, action),) = actions.items()
        env = _without_checks(self.env)
        env.step(action)
        self._unreported = [*self._unreported[:mover], 0.0, *self._unreported[mover + 1 :]]
        return self._skip_done_agents(env, self._rewards(env))

    def _rewards(self, env: Any) -> list[Any]:
        rewards = env.rewards
        return [rewards.get(agent, 0) for agent in self.agents]

    def _record_selected_agent(self, env: Any) -> tuple[int, Any]:
        """Return the selected agent's seat, and the reward that `last()` reports for it."""
        observation, reward, terminated, truncated, info = env.last()
        seat = self.agents.index(env.agent_selection)
        self._record(seat, observation, info, terminated, truncated)
        return seat, reward

    def _skip_done_agents(self, env: Any, paid: list[Any]) -> list[Any]:
        """Step each agent that is done with None. Return `paid` plus the rewards of those steps."""
        current = paid.copy()
        self._uses_rewards = self._uses_rewards or any(paid)
        for _ in self.agents:
            if not env.agents:
                break
            seat, reported = self._record_selected_agent(env)
            if reported and not self._uses_rewards:
                paid[seat] = paid[seat] + reported
            elif reported and not self.observations and (earlier := reported - paid[seat]):
                gap = min(abs(earlier - self._unreported[seat]), abs(earlier - self.returns[seat]))
                self._reward_mismatch |= bool(gap > 1e-4 * (1 + abs(reported)))
            if self.observations:
                break
            env.step(None)
            previous, current = current, self._rewards(env)
            for seat, reward in enumerate(current):
                if reward and reward != previous[seat]:  # otherwise it was only never cleared
                    paid[seat], self._uses_rewards = paid[seat] + reward, True
        self._unreported = list(map(operator.add, self._unreported, paid))
        return paid


class ParallelDriver(NamedAgentsDriver):
    """Drives a `ParallelEnv`, in which all live agents act at once."""

    simultaneous = True

    def attach(self, observation: Any, info: Any) -> None:
        for agent in self._acting_agents():
            self._record(self.agents.index(agent), observation[agent], (info or {}).get(agent))

    def _reset(self, seed: int) -> None:
        self.attach(*unpack_reset(self.env.reset(seed=seed)))

    def _step(self, actions: dict[int, Any]) -> list[Any]:
        by_agent = {self.agents[seat]: action for seat, action in actions.items()}
        observations, rewards, terminations, truncations, infos = self.env.step(by_agent)
        acting = self._acting_agents()
        for seat, agent in enumerate(self.agents):
            terminated, truncated = terminations.get(agent, False), truncations.get(agent, False)
            if terminated or (agent in observations and (truncated or agent in acting)):
                self._record(seat, observations.get(agent), infos.get(agent), terminated, truncated)
        return [rewards.get(agent, 0) for agent in self.agents]

    def _acting_agents(self) -> Sequence[Any]:
        return self.env.agents  # type: ignore[no-any-return]


class TurnBasedParallelDriver(ParallelDriver):
    """Drives `turn_based_aec_to_parallel`, which lists all agents but reads only one's action."""

    simultaneous = False

    def _acting_agents(self) -> Sequence[Any]:
        inner = turn_based_env(self.env)
        return [inner.agent_selection] if inner.agents else []


def _without_checks(env: Any) -> Any:
    """Return what is inside PettingZoo's outer checks, through which every attribute is slow."""
    inner = env
    while type(inner) in CHECKING_WRAPPERS and STEP_METHODS.isdisjoint(vars(inner)):
        inner = inner.env
    # The wrappers have `AECEnv.last`, and never call any other that is inside them.
    return inner if getattr(inner.last, "__func__", None) is AECEnv.last else env


def turn_based_env(env: Any) -> Any:
    """Return the AEC environment that `turn_based_aec_to_parallel` has wrapped, or None."""
    wrappers = (e for e in env_layers(env) if isinstance(e, turn_based_aec_to_parallel_wrapper))
    return next((wrapper.aec_env for wrapper in wrappers), None)
