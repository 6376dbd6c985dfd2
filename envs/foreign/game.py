"""A user's environment as a game. The record is plain data: only playing it runs their code."""

import contextlib
import functools
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field

from sparring.envs.arrays import Ints
from sparring.envs.errors import InputError
from sparring.envs.foreign.batch import ForeignBatch
from sparring.envs.foreign.drivers import AtOnce, Driver, drive
from sparring.envs.foreign.seats import Seat
from sparring.envs.foreign.sources import full_id, open_env
from sparring.envs.game import Game
from sparring.envs.options import plain_text
from sparring.envs.user_code import UserCodeError, anchored, blaming, names_a_file

STEP_LIMIT = 10_000  # unless it sets its own. Without one, a stuck player would stall the rating
OUR_OPTIONS = {"step_limit": STEP_LIMIT, "per_seat": False}  # which the maker does not get
TRIAL_GAMES, TRIAL_STEPS = 8, 200
OPENING_STEPS, SHORTEST_WITH_OPENING = 2, 5


class ForeignGame(Game):
    endings = ("illegal move", "terminated", "truncated")

    source: str
    arguments: dict[str, Any]
    """For the environment's maker."""
    step_limit: int = Field(ge=1)
    per_seat: bool = False
    """Whether each seat gets a network of its own, even if their spaces are equal."""
    at_once: bool
    layout: tuple[tuple[tuple[int, ...], int], ...] = Field(min_length=1, max_length=2)
    """For each seat, the shape of its observations and the number of its actions."""
    opening: int

    def __hash__(self) -> int:
        return hash(self.source)

    @property
    def name(self) -> str:
        """A file may move and still be the same game."""
        return Path(self.source).name if names_a_file(self.source) else self.source

    @property
    def seats(self) -> int:
        return len(self.layout)

    @property
    def simultaneous(self) -> bool:
        return self.at_once

    @property
    def opening_steps(self) -> int:
        return self.opening

    @property
    def action_count(self) -> int:
        return max(count for _, count in self.layout)

    @property
    def seat_spaces(self) -> list[tuple[Box, int]]:
        spaces = [(seat.space, seat.action_count) for seat in self.translators]
        return spaces if self.per_seat or spaces[0] != spaces[-1] else []

    @property
    def observation_space(self) -> Box:
        if not self.seat_spaces:
            return self.translators[0].space
        return Box(-np.inf, np.inf, (1 + max(space.low.size for space, _ in self.seat_spaces),))

    @property
    def translators(self) -> list[Seat]:
        return _translators(self)

    @property
    def spec(self) -> str:
        return ",".join([self.source, *(f"{k}={plain_text(v)}" for k, v in self._given.items())])

    @property
    def _given(self) -> dict[str, Any]:
        ours = {key: getattr(self, key) for key in OUR_OPTIONS}
        return self.arguments | {key: v for key, v in ours.items() if v != OUR_OPTIONS[key]}

    def varied(self, options: Mapping[str, Any]) -> Game:
        return foreign_game(self.source, {**self._given, **options})

    def plays_like(self, other: Game) -> bool:
        keys = "name", "arguments", "layout", "per_seat"
        return all(getattr(self, key) == getattr(other, key, None) for key in keys)

    def batch(self, seeds: Ints) -> ForeignBatch:
        with self.running():
            batch = ForeignBatch(self, [drive(self.env(), self.translators) for _ in seeds])
        batch.reset(np.arange(len(seeds)), seeds)
        return batch

    def env(self) -> Any:
        return open_env(self.source, self.arguments)

    def running(self) -> contextlib.AbstractContextManager[None]:
        """A block that runs the environment's code, and says so if that fails."""
        return running(self.source)


def foreign_game(source: str, options: Mapping[str, Any]) -> ForeignGame:
    """Make the environment and play a few random games, so that a fault shows before training."""
    source = anchored(source) if names_a_file(source) else full_id(source)
    try:
        return _tried(source, json.dumps(options, sort_keys=True))
    except TypeError:
        raise InputError(f"The options of {source} must be plain data, as in JSON.") from None


@functools.lru_cache(maxsize=32)
def _tried(source: str, options: str) -> ForeignGame:
    arguments = json.loads(options)
    ours = {key: arguments.pop(key) for key in OUR_OPTIONS if key in arguments}
    with running(source):
        env = open_env(source, arguments)
        driver = drive(env)
        if open_env(source, arguments) is env:
            raise InputError("its maker must return a new environment at each call")
        shortest = min(_random_game(driver, seed) for seed in range(TRIAL_GAMES))
        own_limit = getattr(getattr(env, "spec", None), "max_episode_steps", None) or 0
        env.close()
    in_turn = len(driver.seats) == 2 and not isinstance(driver, AtOnce)
    fields = {
        "source": source,
        "arguments": arguments,
        "step_limit": max(STEP_LIMIT, own_limit),
        "at_once": isinstance(driver, AtOnce),
        "layout": [(seat.space.shape, seat.action_count) for seat in driver.seats],
        "opening": OPENING_STEPS * (in_turn and shortest >= SHORTEST_WITH_OPENING),
    }
    return ForeignGame.read(fields | ours, "option")


def _random_game(driver: Driver, seed: int) -> int:
    """Returns its length, up to TRIAL_STEPS."""
    driver.reset(seed)
    random, steps = np.random.default_rng(seed), 0
    while driver.sights and steps < TRIAL_STEPS:
        driver.step({seat: int(random.choice(s.legal)) for seat, s in driver.sights.items()})
        steps += 1
    return steps


@functools.lru_cache(maxsize=32)
def _translators(game: ForeignGame) -> list[Seat]:
    with game.running():
        return drive(game.env()).seats


@contextlib.contextmanager
def running(source: str) -> Iterator[None]:
    try:
        with blaming(source):
            yield
    except UserCodeError:
        raise
    except InputError as error:
        raise UserCodeError(f"Cannot play {source}: {str(error).rstrip('.')}.") from None
