"""A user's compiled game, behind a proxy that can be sent to workers and stored."""

import functools
import json
from collections.abc import Mapping
from typing import Any, ClassVar

from gymnasium.spaces import Box

from sparring.core.arrays import Ints
from sparring.core.user_code.loading import load_object
from sparring.envs.afterstates import Afterstates
from sparring.envs.compiled.drawing import Tile
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.compiled.rules import Rules
from sparring.envs.game import Game
from sparring.envs.symmetries import Symmetries
from sparring.envs.wrappers.batch import STEP_LIMIT
from sparring.envs.wrappers.game import EnvGame, reporting_env_errors
from sparring.envs.wrappers.sources import code_checksum
from sparring.envs.wrappers.trials.compiled_trials import run_compiled_trials
from sparring.envs.wrappers.trials.contract_checks import check_description, check_rules
from sparring.envs.wrappers.trials.symmetry_checks import check_symmetries


class CompiledGameRecord(EnvGame):
    """The stored description of a user's compiled game. It is never played, and runs no code."""

    reasons: tuple[str, ...]
    """The game's `endings`."""
    endings: ClassVar[Any] = property(lambda self: self.reasons)

    def env_seed(self, seed: int) -> int:
        return seed


def _delegate(name: str) -> Any:
    """Return a property that reads this attribute of the user's game."""
    return property(lambda self: getattr(self.wrapped, name))


class CompiledGameProxy(CompiledGame):
    """A proxy that pickles as its record, and loads the user's class again in each process."""

    record: CompiledGameRecord

    name: ClassVar[Any] = property(lambda self: self.record.name)
    seats: ClassVar[Any] = _delegate("seats")
    simultaneous: ClassVar[Any] = _delegate("simultaneous")
    chance: ClassVar[Any] = _delegate("chance")
    endings: ClassVar[Any] = _delegate("endings")
    utility: ClassVar[Any] = property(lambda self: self.record.utility)
    hidden_information: ClassVar[Any] = _delegate("hidden_information")

    @functools.cached_property
    def wrapped(self) -> CompiledGame:
        """The instance of the user's class."""
        return _instantiate(self.record.source, json.dumps(self.record.arguments, sort_keys=True))[
            0
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        # The user's class cannot be pickled, since its module has no importable name.
        return functools.partial(type(self), record=self.record), ()

    def __hash__(self) -> int:
        return hash(self.record)

    @property
    def logic(self) -> Rules:
        return _instantiate(self.record.source, json.dumps(self.record.arguments, sort_keys=True))[
            1
        ]

    @property
    def action_count(self) -> int:
        return self.wrapped.action_count

    @property
    def most_legal(self) -> int:
        return self.wrapped.most_legal

    @property
    def observation_space(self) -> Box:
        return self.wrapped.observation_space

    @property
    def action_cells(self) -> Ints | None:
        return self.wrapped.action_cells

    @property
    def symmetries(self) -> Symmetries | None:
        return self.wrapped.symmetries

    @property
    def afterstates(self) -> Afterstates | None:
        return self.wrapped.afterstates

    @property
    def opening_steps(self) -> int:
        return self.record.opening

    @property
    def spec(self) -> str:
        return self.record.spec

    @property
    def options(self) -> dict[str, Any]:
        return self.record.options

    @property
    def notes(self) -> list[str]:
        return self.record.notes

    def start(self, seeds: Ints) -> Ints:
        return self.wrapped.start(seeds)

    def action_name(self, state: Ints, action: int) -> str:
        return self.wrapped.action_name(state, action)

    def text(self, state: Ints) -> str:
        return self.wrapped.text(state)

    def tiles(self, state: Ints) -> list[list[Tile]]:
        return self.wrapped.tiles(state)

    def facts(self, states: Ints) -> dict[str, Ints]:
        return self.wrapped.facts(states)

    def varied(self, options: Mapping[str, Any]) -> "CompiledGameProxy":
        return load_compiled_game(self.record.source, {**self.record.arguments, **options})

    def plays_like(self, other: Game) -> bool:
        other_record, incidental = getattr(other, "record", other), self.wrapped.incidental
        if not isinstance(other_record, CompiledGameRecord):
            return False
        arguments = {k: v for k, v in self.record.arguments.items() if k not in incidental}
        arguments |= {k: v for k, v in other_record.arguments.items() if k in incidental}
        return self.record.model_copy(update={"arguments": arguments}).plays_like(other_record)

    def rules_differ(self, other: Game) -> bool:
        return self.record.rules_differ(other)


def is_compiled(source: str) -> bool:
    """Return whether `file.py:name` is a subclass of `CompiledGame`."""
    member = load_object(source)
    return isinstance(member, type) and issubclass(member, CompiledGame)


def load_compiled_game(source: str, options: Mapping[str, Any]) -> CompiledGameProxy:
    """Load and check the `CompiledGame` subclass that `source` names by its absolute path."""
    return _load_and_check(source, json.dumps(options, sort_keys=True, default=str))


@functools.lru_cache(maxsize=32)
def _load_and_check(source: str, options: str) -> CompiledGameProxy:
    wrapped, _ = _instantiate(source, options)
    with reporting_env_errors(source):
        check_symmetries(wrapped)
        digests, notes, utility = run_compiled_trials(wrapped)
    record = CompiledGameRecord(
        source=source,
        arguments=wrapped.model_dump(mode="json", exclude_defaults=True),
        step_limit=STEP_LIMIT,
        at_once=wrapped.simultaneous,
        layout=((wrapped.observation_space.shape, wrapped.action_count),) * wrapped.seats,
        opening=wrapped.opening_steps,
        known_hidden=wrapped.hidden_information,
        trial_utility=utility,
        digests=digests,
        code=code_checksum(source),
        trial_notes=notes,
        reasons=wrapped.endings,
    )
    return CompiledGameProxy(record=record)


@functools.lru_cache(maxsize=32)
def _instantiate(source: str, options: str) -> tuple[CompiledGame, Rules]:
    """Return the user's game with these JSON `options`, and its rules."""
    with reporting_env_errors(source):
        game: CompiledGame = load_object(source).read(json.loads(options), "option")
        check_description(game)
        check_rules(game)
        return game, game.logic
