"""The base classes of the drivers: stepping by seat and action index, and cloning."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from random import Random
from typing import Any, NamedTuple, Self

import gymnasium
import numpy as np
from gymnasium.utils import EzPickle

from sparring.core.arrays import Array, Ints
from sparring.core.errors import InputError
from sparring.envs.utility import MAX_SEATS
from sparring.envs.wrappers.codec import CodecOptions, SeatCodec
from sparring.envs.wrappers.masks import find_mask_method

SEED_RANGE = 2**31  # many environments hand their seed on to a generator that takes no more


class SeatObservation(NamedTuple):
    """One seat's encoded observation, and the indices of its legal actions."""

    observation: Array
    legal: Ints


class Driver(ABC):
    """Steps one environment, with seats in place of agents and indices in place of actions.

    If the environment breaks its interface, a method raises an `InputError` whose message is a
    clause about it, such as "a reward is not finite".
    """

    agents: Sequence[Any] = ()
    """The agent in each seat. A Gymnasium environment has none."""
    simultaneous = False
    """Whether the interface says that all seats act at once."""
    needs_observation = True
    """Whether `attach` must be given the last observation, since the environment keeps none."""

    def __init__(self, env: Any, codecs: list[SeatCodec] | None, options: CodecOptions) -> None:
        """Build codecs with these `options`, unless `codecs` are given for reuse."""
        self.env = env
        self.codecs = codecs or [SeatCodec(*spaces, options) for spaces in self._spaces()]
        self._mask_method = find_mask_method(list(env_layers(env)))
        self.observations: dict[int, SeatObservation] = {}
        """The observation of each seat that must act."""
        self.truncated: dict[int, SeatObservation] = {}
        """The final observation of each seat whose episode was truncated."""
        self.terminated: frozenset[int] = frozenset()
        """The seats whose episode has terminated, which may be before the others'."""
        self.returns = [0.0] * len(self.codecs)
        self._histories: dict[int, Array] = {}

    def reset(self, seed: int) -> None:
        self.observations, self.truncated, self.returns = {}, {}, [0.0] * len(self.codecs)
        self.terminated, self._histories = frozenset(), {}
        self._reset(seed % SEED_RANGE)

    def step(self, actions: Mapping[int, int]) -> list[float]:
        """Play an action for each seat in `observations`, and return every seat's reward."""
        env_actions = {seat: self.codecs[seat].action(actions[seat]) for seat in self.observations}
        if len(self.codecs[0].no_history):
            self._histories = self._histories | {
                seat: self.codecs[seat].history_after(observation, actions[seat])
                for seat, (observation, _) in self.observations.items()
            }
        self.observations = {}
        rewards = [
            float(reward if type(reward) in (float, int) else np.asarray(reward).item())
            for reward in self._step(env_actions)
        ]
        if not all(map(math.isfinite, rewards)):
            raise InputError("a reward is not finite")
        self.returns = [total + reward for total, reward in zip(self.returns, rewards, strict=True)]
        return rewards

    def clone(self, rng: np.random.Generator | None = None) -> Self:
        """Return an independent copy. With `rng`, the copy's random generators are reseeded."""
        layers = list(env_layers(self.env))
        # `deepcopy` would make an EzPickle anew, as before its first move, so those go by hand.
        by_hand = [layer for layer in layers if isinstance(layer, EzPickle)]
        memo: dict[int, Any] = {id(layer): object.__new__(type(layer)) for layer in by_hand}
        for value in (value for layer in layers for value in vars(layer).values()):
            for part in value.values() if type(value) is dict else [value]:
                if isinstance(part, gymnasium.Space):  # slow to copy, and never changed
                    memo[id(part)] = part
        for layer in by_hand:
            vars(memo[id(layer)]).update(copy.deepcopy(vars(layer), memo))
        clone = copy.copy(self)
        clone.env, clone.truncated = copy.deepcopy(self.env, memo), dict(self.truncated)
        if self._mask_method:
            clone._mask_method = find_mask_method(list(env_layers(clone.env)))
        if rng:
            _reseed(memo.values(), rng)
        return clone

    def notes(self) -> list[str]:
        """Return what was doubtful about the environment in the games so far."""
        attributes = [name for layer in env_layers(self.env) for name in dir(layer)]
        notes = (note for codec in self.codecs for note in codec.masks.notes(attributes))
        return list(dict.fromkeys(notes))

    @abstractmethod
    def attach(self, observation: Any, info: Any) -> None:
        """Take over an environment in mid-episode, given what it last returned."""

    @abstractmethod
    def _spaces(self) -> list[tuple[Any, Any]]:
        """Return each seat's observation space and action space."""

    @abstractmethod
    def _reset(self, seed: int) -> None:
        """Reset the environment, and record who must act."""

    @abstractmethod
    def _step(self, actions: dict[int, Any]) -> list[Any]:
        """Step the environment, record who must act, and return every seat's reward."""

    def _record(
        self,
        seat: int,
        observation: Any,
        info: Any,
        terminated: bool = False,
        truncated: bool = False,
    ) -> None:
        """Record what the environment returned for one seat."""
        if terminated:
            self.terminated |= {seat}
            return
        codec, agent = self.codecs[seat], self.agents[seat] if self.agents else None
        legal = codec.masks.legal(observation, info, self._mask_method, agent)
        if not len(legal):
            if not truncated:
                raise InputError("its action_mask leaves no action to a player that must move")
            legal = np.arange(codec.action_count)
        history = self._histories.get(seat, codec.no_history)
        encoded = SeatObservation(codec.observation(observation, history), legal)
        (self.truncated if truncated else self.observations)[seat] = encoded


class NamedAgentsDriver(Driver):
    """The base of the drivers for multi-agent environments."""

    def __init__(self, env: Any, codecs: list[SeatCodec] | None, options: CodecOptions) -> None:
        self.agents = self._find_agents(env)
        if not 1 <= len(self.agents) <= MAX_SEATS:
            raise InputError(f"it has {len(self.agents)} agents, and may have up to {MAX_SEATS}")
        super().__init__(env, codecs, options)

    def _find_agents(self, env: Any) -> list[Any]:
        """Return the agents in the order of their seats."""
        return list(env.possible_agents)

    def _spaces(self) -> list[tuple[Any, Any]]:
        return [(self.env.observation_space(a), self.env.action_space(a)) for a in self.agents]


def unpack_reset(returned: Any) -> tuple[Any, Any]:
    """Return the observation and the info that an environment's `reset` returned."""
    match returned:
        case observation, Mapping() | None as info:
            return observation, info
    raise InputError("its reset must return (observation, info)")


def env_layers(env: Any) -> Iterator[Any]:
    """Yield the wrappers from the outermost inwards, and then the environment inside them."""
    while hasattr(env, "__dict__"):
        yield env
        fields = vars(env)
        env = fields.get("env", fields.get("aec_env", fields.get("par_env")))


def _reseed(objects: Iterable[Any], rng: np.random.Generator) -> None:
    """Reseed those of `objects` that are random generators."""
    for each in objects:
        if isinstance(each, np.random.Generator):
            each.bit_generator.state = type(each.bit_generator)(rng.integers(2**32)).state
        elif isinstance(each, np.random.RandomState | Random):
            each.seed(int(rng.integers(2**32)))
