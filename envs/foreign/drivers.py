"""One way to play an environment, whichever of the three interfaces it has."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from random import Random
from typing import Any, NamedTuple, Self

import gymnasium
import numpy as np
from gymnasium.utils import EzPickle
from pettingzoo import AECEnv, ParallelEnv

from sparring.envs.arrays import Array, Ints
from sparring.envs.errors import InputError
from sparring.envs.foreign.seats import Seat


class Sight(NamedTuple):
    observation: Array
    legal: Ints


class Driver(ABC):
    """Raises `InputError`, with the rest of a sentence about it, if the environment misbehaves."""

    agents: Sequence[Any] = ()

    def __init__(self, env: Any, seats: list[Seat] | None = None) -> None:
        """`seats` spares working them out again."""
        self.env = env
        self.seats = seats or self._seats()
        self.sights: dict[int, Sight] = {}
        """For each seat that must act."""
        self.cut: dict[int, Sight] = {}
        """The last sight of each seat whose game a limit has stopped."""
        self.retired: frozenset[int] = frozenset()
        """The seats whose game has really ended, which may be before the other's."""
        self.returns = [0.0] * len(self.seats)

    def reset(self, seed: int) -> None:
        self.sights, self.cut, self.returns = {}, {}, [0.0] * len(self.seats)
        self.retired = frozenset()
        self._reset(seed % 2**31)  # many hand it on to a generator that takes no more

    def step(self, actions: Mapping[int, int]) -> list[float]:
        """Play an action for each seat in `sights`, and return every seat's reward."""
        own = {seat: self.seats[seat].action(actions[seat]) for seat in self.sights}
        self.sights = {}
        rewards = [float(np.asarray(reward).item()) for reward in self._step(own)]
        if not all(map(math.isfinite, rewards)):
            raise InputError("a reward is not finite")
        self.returns = [total + reward for total, reward in zip(self.returns, rewards, strict=True)]
        return rewards

    @property
    def score(self) -> float:
        """A single player's return. Of two seats, the one with the higher return wins."""
        if len(self.returns) == 1:
            return self.returns[0]
        first, second = self.returns
        return 0 if math.isclose(first, second, abs_tol=1e-9) else math.copysign(1, first - second)

    def branch(self, random: np.random.Generator | None = None) -> Self:
        """A copy that plays on by itself. With `random`, its generators are seeded anew."""
        layers = list(_layers(self.env))
        # `deepcopy` would make an EzPickle anew, as before its first move, so those go by hand.
        by_hand = [layer for layer in layers if isinstance(layer, EzPickle)]
        memo: dict[int, Any] = {id(layer): object.__new__(type(layer)) for layer in by_hand}
        for value in (value for layer in layers for value in vars(layer).values()):
            for part in value.values() if type(value) is dict else [value]:
                if isinstance(part, gymnasium.Space):  # slow to copy, and never changed
                    memo[id(part)] = part
        for layer in by_hand:
            vars(memo[id(layer)]).update(copy.deepcopy(vars(layer), memo))
        twin = copy.copy(self)
        twin.env, twin.cut = copy.deepcopy(self.env, memo), dict(self.cut)
        if random:
            _reseed(memo.values(), random)
        return twin

    @abstractmethod
    def look(self, observation: Any, info: Any) -> None:
        """Take up an environment in mid-game, given what it last returned."""

    @abstractmethod
    def _seats(self) -> list[Seat]: ...

    @abstractmethod
    def _reset(self, seed: int) -> None: ...

    @abstractmethod
    def _step(self, actions: dict[int, Any]) -> list[Any]: ...

    def _show(
        self, seat: int, seen: Any, info: Any, terminated: bool = False, truncated: bool = False
    ) -> None:
        if terminated:
            self.retired |= {seat}
            return
        own = self.seats[seat]
        legal = np.flatnonzero(own.mask(seen, info))
        if not (len(legal) or truncated):
            raise InputError("its action_mask leaves no action to a player that must move")
        sight = Sight(own.observation(seen), legal if len(legal) else np.arange(own.action_count))
        (self.cut if truncated else self.sights)[seat] = sight


class Alone(Driver):
    def look(self, observation: Any, info: Any) -> None:
        self._show(0, observation, info)

    def _seats(self) -> list[Seat]:
        return [Seat(self.env.observation_space, self.env.action_space)]

    def _reset(self, seed: int) -> None:
        self.look(*_pair(self.env.reset(seed=seed)))

    def _step(self, actions: dict[int, Any]) -> list[Any]:
        seen, reward, terminated, truncated, info = self.env.step(actions[0])
        self._show(0, seen, info, terminated, truncated)
        return [reward]


class TwoAgents(Driver):
    def __init__(self, env: Any, seats: list[Seat] | None = None) -> None:
        self.agents = list(env.possible_agents)
        super().__init__(env, seats)

    def _seats(self) -> list[Seat]:
        if len(self.agents) != 2:
            raise InputError(f"it has {len(self.agents)} agents, and must have two")
        return [Seat(self.env.observation_space(a), self.env.action_space(a)) for a in self.agents]


class InTurn(TwoAgents):
    def look(self, observation: Any = None, info: Any = None) -> None:
        if self.env.agents:
            seen, _, terminated, truncated, info = self.env.last()
            seat = self.agents.index(self.env.agent_selection)
            self._show(seat, seen, info, terminated, truncated)

    def _reset(self, seed: int) -> None:
        self.env.reset(seed=seed)
        self._find_mover()

    def _step(self, actions: dict[int, Any]) -> list[Any]:
        self.env.step(*actions.values())
        rewards = self.env.rewards
        paid = [rewards.get(agent, 0) for agent in self.agents]
        self._find_mover()
        return paid

    def _find_mover(self) -> None:
        """An agent that is done still gets one turn, in which it must pass."""
        for _ in self.agents:
            self.look()
            if self.sights or not self.env.agents:
                return
            self.env.step(None)


class AtOnce(TwoAgents):
    def look(self, observation: Any, info: Any) -> None:
        for agent in self.env.agents:
            self._show(self.agents.index(agent), observation[agent], (info or {}).get(agent))

    def _reset(self, seed: int) -> None:
        self.look(*_pair(self.env.reset(seed=seed)))

    def _step(self, actions: dict[int, Any]) -> list[Any]:
        named = {self.agents[seat]: action for seat, action in actions.items()}
        seen, rewards, terminations, truncations, infos = self.env.step(named)
        for seat, agent in enumerate(self.agents):
            done = terminations.get(agent, False), truncations.get(agent, False)
            if done[0] or (agent in seen and (done[1] or agent in self.env.agents)):
                self._show(seat, seen.get(agent), infos.get(agent), *done)
        return [rewards.get(agent, 0) for agent in self.agents]


def drive(env: Any, seats: list[Seat] | None = None) -> Driver:
    for interface, driver in ((gymnasium.Env, Alone), (AECEnv, InTurn), (ParallelEnv, AtOnce)):
        if isinstance(env, interface):
            return driver(env, seats)
    raise InputError(
        f"it is a {type(env).__name__}, and must be a Gymnasium Env, or a PettingZoo AECEnv or "
        "ParallelEnv"
    )


def _pair(returned: Any) -> tuple[Any, Any]:
    match returned:
        case observation, Mapping() | None as info:
            return observation, info
    raise InputError("its reset must return (observation, info)")


def _reseed(objects: Iterable[Any], random: np.random.Generator) -> None:
    """Those of `objects` that are random generators."""
    for each in objects:
        if isinstance(each, np.random.Generator):
            each.bit_generator.state = type(each.bit_generator)(random.integers(2**32)).state
        elif isinstance(each, np.random.RandomState | Random):
            each.seed(int(random.integers(2**32)))


def _layers(env: Any) -> Iterator[Any]:
    """The wrappers, and the environment inside them."""
    while hasattr(env, "__dict__"):
        yield env
        env = vars(env).get("env", vars(env).get("aec_env"))
