"""A user's Gymnasium, PettingZoo or RLlib environment as a `Game`."""

import contextlib
import functools
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field

from sparring.core.arrays import Ints
from sparring.core.errors import InputError, unknown_name
from sparring.core.user_code.loading import UserCodeError, is_file_spec, wrap_user_errors
from sparring.envs.game import Game
from sparring.envs.utility import MAX_SEATS, Utility
from sparring.envs.wrappers.batch import STEP_LIMIT, EnvBatch, EnvConfig
from sparring.envs.wrappers.codec import CodecOptions, SeatCodec
from sparring.envs.wrappers.drivers import Driver, make_driver
from sparring.envs.wrappers.drivers.base import SEED_RANGE, env_layers
from sparring.envs.wrappers.masks import LAYOUT_OPTION, LAYOUTS, MaskLayout
from sparring.envs.wrappers.simulator import can_be_copied
from sparring.envs.wrappers.sources import (
    canonical_source,
    code_checksum,
    creator_version,
    env_factory,
    format_spec,
    hides_information,
)
from sparring.envs.wrappers.trials.digests import Digest, digests_differ
from sparring.envs.wrappers.trials.env_trials import run_trials

WRAPPER_OPTIONS = {
    "step_limit": STEP_LIMIT,
    "per_seat": False,
    LAYOUT_OPTION: None,
    "sparring_history": 0,
    "sparring_hidden": None,
    "sparring_utility": None,
}
"""The options that are not passed on to the environment, with their defaults."""
OPENING_STEPS, MIN_LENGTH_FOR_OPENING = 2, 5
MAX_HISTORY = 1_000
COPY_GAMES, COPY_ATTEMPTS = 8, 3  # several attempts, since the environment may fail now and then

log = logging.getLogger(__name__)


class EnvGame(Game):
    """A user's environment. Its fields are stored as plain data: only play runs their code."""

    endings = ("illegal move", "terminated", "truncated")

    source: str
    """The spec without its options."""
    arguments: dict[str, Any]
    """The options that are passed to the environment's factory."""
    step_limit: int = Field(ge=1)
    per_seat: bool = False
    """Whether each seat gets a network of its own, even if their spaces are equal."""
    at_once: bool
    """Whether the seats act simultaneously, at least in some steps."""
    layout: tuple[tuple[tuple[int, ...], int], ...] = Field(min_length=1, max_length=MAX_SEATS)
    """For each seat, the shape of its observations and the number of its actions."""
    opening: int
    """The number of random steps that start a rated game."""
    sparring_mask: MaskLayout | None = None
    """The layout in which to read a mask whose length fits both."""
    sparring_history: int = 0
    """The number of its earlier observations and actions that a seat sees with each new one."""
    sparring_hidden: bool | None = None
    """Whether it has hidden information, if the user has said."""
    sparring_utility: Utility | None = None
    """The kind of its returns, if the user has said."""
    known_hidden: bool | None = None
    """Whether it has hidden information, if that is known of the environment itself."""
    trial_utility: Utility = Utility.WIN_LOSS
    """The kind of returns that the trial games showed. Release 0.1 knew only one."""
    digests: tuple[Digest | None, ...] = ()
    """The digests of the trial games. There are none if the game does not follow its seed."""
    code: str | None = None
    """A checksum of the code in its file, without the comments."""
    trial_notes: tuple[str, ...] = ()

    def __hash__(self) -> int:
        return hash(self.source)

    @property
    def name(self) -> str:
        """The source without its folder, since a file may move and still be the same game."""
        return Path(self.source).name if is_file_spec(self.source) else self.source

    @property
    def seats(self) -> int:
        return len(self.layout)

    @property
    def simultaneous(self) -> bool:
        return self.at_once

    @property
    def utility(self) -> Utility:
        return self.sparring_utility or self.trial_utility

    @property
    def hidden_information(self) -> bool | None:
        return self.known_hidden if self.sparring_hidden is None else self.sparring_hidden

    @property
    def opening_steps(self) -> int:
        return self.opening

    @property
    def action_count(self) -> int:
        return max(count for _, count in self.layout)

    @property
    def seat_spaces(self) -> list[tuple[Box, int]]:
        spaces = [(codec.space, codec.action_count) for codec in self.codecs]
        return spaces if self.per_seat or any(each != spaces[0] for each in spaces) else []

    @property
    def observation_space(self) -> Box:
        if not self.seat_spaces:
            return self.codecs[0].space
        return Box(-np.inf, np.inf, (1 + max(space.low.size for space, _ in self.seat_spaces),))

    @property
    def codecs(self) -> list[SeatCodec]:
        return _codecs(self)

    @property
    def spec(self) -> str:
        return format_spec(self.source, self._given_options)

    @property
    def notes(self) -> list[str]:
        return list(self.trial_notes)

    @property
    def _given_options(self) -> dict[str, Any]:
        values = {key: getattr(self, key) for key in WRAPPER_OPTIONS}
        return self.arguments | {key: v for key, v in values.items() if v != WRAPPER_OPTIONS[key]}

    def varied(self, options: Mapping[str, Any]) -> Game:
        return load_env_game(self.source, {**self._given_options, **options})

    def plays_like(self, other: Game) -> bool:
        keys = "name", "arguments", "layout", "per_seat"
        return all(getattr(self, key) == getattr(other, key, None) for key in keys)

    def why_unsearchable(self) -> str | None:
        if reason := super().why_unsearchable():
            return reason
        batches = (self.batch(np.zeros(COPY_GAMES, np.int64)) for _ in range(COPY_ATTEMPTS))
        if not any(can_be_copied(batch.drivers) for batch in batches):
            return "a deep copy does not play on alike"
        return None

    def rules_differ(self, other: Game) -> bool:
        """Compare the trial games. If they show no change but the code has changed, warn."""
        record = getattr(other, "record", other)
        if not isinstance(record, EnvGame) or self.arguments != record.arguments:
            return False  # other options give other games under the same rules
        if digests_differ(self.digests, record.digests):
            return True
        if self.code and record.code and self.code != record.code:
            _warn_of_edit(self.name.rpartition(":")[0])
        return False

    def env_seed(self, seed: int) -> int:
        return seed % SEED_RANGE

    def batch(self, seeds: Ints) -> EnvBatch:
        with reporting_env_errors(self.source):
            batch = self._batch_of([self._new_driver() for _ in seeds])
        batch.reset(np.arange(len(seeds)), seeds)
        return batch

    def rendering_batch(self, seed: int, modes: Sequence[str]) -> EnvBatch:
        """Return a batch of one game, whose environment has the first of `modes` that it knows."""
        with reporting_env_errors(self.source):
            *_, inner = env_layers(env := self.env())
            known = getattr(inner, "metadata", {}).get("render_modes") or ()
            if mode := next((mode for mode in modes if mode in known), None):
                try:
                    env, unused = self.env(render_mode=mode), env
                    unused.close()
                except UserCodeError:  # its factory takes no such option
                    inner.render_mode = mode
            batch = self._batch_of([make_driver(env, self.codecs)])
        batch.reset(np.zeros(1, np.int64), np.array([seed]))
        return batch

    def batch_from_env(self, env: Any, observation: Any, info: Any) -> EnvBatch:
        """Return a batch of the one game that the caller is playing in `env`."""
        with reporting_env_errors(self.source):
            if self.sparring_history:
                raise InputError(f"its history is kept only by make({self.spec!r})")
            driver = make_driver(env)
            if _layout_of(driver) != self.layout:
                raise InputError("this environment has other spaces")
            driver.codecs = self.codecs  # which know how its masks are to be read
            if observation is None and driver.needs_observation:
                raise InputError("act needs observation= and info=, as the last step gave them")
            driver.attach(observation, info)
        return self._batch_of([driver])

    def env(self, **options: Any) -> Any:
        """Create a new instance of the user's environment, with any further options."""
        return env_factory(self.source, self.arguments | options)()

    def _new_driver(self) -> Driver:
        return make_driver(self.env(), self.codecs)

    def _batch_of(self, drivers: list[Driver]) -> EnvBatch:
        return EnvBatch(self, drivers, EnvConfig(self.source, self.step_limit, self._new_driver))


def load_env_game(source: str, options: Mapping[str, Any]) -> EnvGame:
    """Create the environment and play trial games in it, so that a fault shows before training."""
    source = canonical_source(source)
    try:
        return _load_and_check(source, json.dumps(options, sort_keys=True), creator_version(source))
    except TypeError:
        raise InputError(f"The options of {source} must be plain data, as in JSON.") from None


@functools.lru_cache(maxsize=32)
def _load_and_check(source: str, options: str, version: bytes | None) -> EnvGame:
    """Return the game with these JSON `options`. `version` is only part of the cache's key."""
    arguments = json.loads(options)
    wrapper_options = {key: arguments.pop(key) for key in WRAPPER_OPTIONS if key in arguments}
    if (layout := wrapper_options.get(LAYOUT_OPTION)) not in (None, *LAYOUTS):
        raise unknown_name(LAYOUT_OPTION, str(layout), LAYOUTS)
    if (utility := wrapper_options.get("sparring_utility")) not in (None, *Utility):
        raise unknown_name("sparring_utility", str(utility), Utility)
    history = wrapper_options.get("sparring_history", 0)
    if type(history) is not int or not 0 <= history <= MAX_HISTORY:
        raise InputError(f"sparring_history must be from 0 to {MAX_HISTORY:,}, not {history!r}.")
    with reporting_env_errors(source):
        create_env = env_factory(source, arguments)
        env = create_env()
        driver = make_driver(env, options=CodecOptions(layout, history))
        if utility == Utility.WIN_LOSS and len(driver.codecs) != 2:
            raise InputError("sparring_utility=win_loss is for two agents")
        known_hidden = hides_information(driver.env)
        env_limit = getattr(getattr(env, "spec", None), "max_episode_steps", None) or 0
        report = run_trials(source, create_env, driver, utility)
    simultaneous = driver.simultaneous or report.simultaneous
    # Random moves would count towards a player's mean return, and a deal varies games anyway.
    is_dealt = report.utility != Utility.WIN_LOSS and report.starts_vary
    is_hidden = wrapper_options.get("sparring_hidden", known_hidden)
    is_duel = len(driver.codecs) == 2 and report.utility != Utility.IDENTICAL
    needs_opening = is_duel and not (simultaneous or is_hidden or is_dealt)
    fields = {
        "source": source,
        "arguments": arguments,
        "step_limit": max(STEP_LIMIT, env_limit),
        "at_once": simultaneous,
        "layout": _layout_of(driver),
        "opening": OPENING_STEPS * (needs_opening and report.min_length >= MIN_LENGTH_FOR_OPENING),
        "known_hidden": known_hidden,
        "trial_utility": report.utility,
        "digests": report.digests,
        "code": code_checksum(source),
        "trial_notes": report.notes,
    }
    return EnvGame.read(fields | wrapper_options, "option")


def _layout_of(driver: Driver) -> tuple[tuple[tuple[int, ...], int], ...]:
    return tuple((codec.space.shape, codec.action_count) for codec in driver.codecs)


@functools.cache
def _warn_of_edit(file: str) -> None:
    log.warning(
        "%s was edited between these games. Its trial games show no change in the rules, but can "
        "miss one that random play seldom reaches.",
        file,
    )


@functools.lru_cache(maxsize=32)
def _codecs(game: EnvGame) -> list[SeatCodec]:
    with reporting_env_errors(game.source):
        options = CodecOptions(game.sparring_mask, game.sparring_history)
        return make_driver(game.env(), options=options).codecs


@contextlib.contextmanager
def reporting_env_errors(source: str) -> Iterator[None]:
    """Turn any error in a block that runs a game's code into one line that names the game."""
    try:
        with wrap_user_errors(source):
            yield
    except UserCodeError:
        raise
    except InputError as error:
        raise UserCodeError(f"Cannot play {source}: {str(error).rstrip('.')}.") from None
