"""A user's compiled game, behind a stand-in of ours that can be sent to workers and stored."""

import functools
import json
from collections.abc import Mapping
from typing import Any, ClassVar

from gymnasium.spaces import Box

from sparring.envs.afterstates import Afterstates
from sparring.envs.arrays import Ints
from sparring.envs.compiled_game import CompiledGame
from sparring.envs.drawing import Tile
from sparring.envs.foreign.game import STEP_LIMIT, ForeignGame, running
from sparring.envs.foreign.promises import check_description, try_out
from sparring.envs.game import Game
from sparring.envs.rules import Rules
from sparring.envs.symmetries import Symmetries
from sparring.envs.user_code import load_object


class Record(ForeignGame):
    """What a stored file says of such a game. It is never played, so reading it runs no code."""

    reasons: tuple[str, ...]
    endings: ClassVar[Any] = property(lambda self: self.reasons)


def _theirs(name: str) -> Any:
    return property(lambda self: getattr(self.own, name))


class UsersGame(CompiledGame):
    record: Record

    name: ClassVar[Any] = property(lambda self: self.record.name)
    seats: ClassVar[Any] = _theirs("seats")
    simultaneous: ClassVar[Any] = _theirs("simultaneous")
    chance: ClassVar[Any] = _theirs("chance")
    endings: ClassVar[Any] = _theirs("endings")

    @functools.cached_property
    def own(self) -> CompiledGame:
        return _made(self.record.source, json.dumps(self.record.arguments, sort_keys=True))[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), record=self.record), ()  # their class has no name

    def __hash__(self) -> int:
        return hash(self.record)

    @property
    def logic(self) -> Rules:
        return _made(self.record.source, json.dumps(self.record.arguments, sort_keys=True))[1]

    @property
    def action_count(self) -> int:
        return self.own.action_count

    @property
    def most_legal(self) -> int:
        return self.own.most_legal

    @property
    def observation_space(self) -> Box:
        return self.own.observation_space

    @property
    def action_cells(self) -> Ints | None:
        return self.own.action_cells

    @property
    def symmetries(self) -> Symmetries | None:
        return self.own.symmetries

    @property
    def afterstates(self) -> Afterstates | None:
        return self.own.afterstates

    @property
    def opening_steps(self) -> int:
        return self.record.opening

    @property
    def spec(self) -> str:
        return self.record.spec

    @property
    def options(self) -> dict[str, Any]:
        return self.record.options

    def start(self, seeds: Ints) -> Ints:
        return self.own.start(seeds)

    def action_name(self, state: Ints, action: int) -> str:
        return self.own.action_name(state, action)

    def text(self, state: Ints) -> str:
        return self.own.text(state)

    def tiles(self, state: Ints) -> list[list[Tile]]:
        return self.own.tiles(state)

    def facts(self, states: Ints) -> dict[str, Ints]:
        return self.own.facts(states)

    def varied(self, options: Mapping[str, Any]) -> "UsersGame":
        return users_game(self.record.source, {**self.record.arguments, **options})

    def plays_like(self, other: Game) -> bool:
        theirs = getattr(other, "record", other)
        if not isinstance(theirs, Record):
            return False
        mine = {k: v for k, v in self.record.arguments.items() if k not in self.own.incidental}
        mine |= {k: v for k, v in theirs.arguments.items() if k in self.own.incidental}
        return self.record.model_copy(update={"arguments": mine}).plays_like(theirs)


def is_compiled(source: str) -> bool:
    maker = load_object(source)
    return isinstance(maker, type) and issubclass(maker, CompiledGame)


def users_game(source: str, options: Mapping[str, Any]) -> UsersGame:
    """`source` names a subclass of `CompiledGame`, by its absolute path."""
    own, _ = _made(source, json.dumps(options, sort_keys=True, default=str))
    record = Record(
        source=source,
        arguments=own.model_dump(mode="json", exclude_defaults=True),
        step_limit=STEP_LIMIT,
        at_once=own.simultaneous,
        layout=((own.observation_space.shape, own.action_count),) * own.seats,
        opening=own.opening_steps,
        reasons=own.endings,
    )
    return UsersGame(record=record)


@functools.lru_cache(maxsize=32)
def _made(source: str, options: str) -> tuple[CompiledGame, Rules]:
    with running(source):
        game: CompiledGame = load_object(source).read(json.loads(options), "option")
        check_description(game)
        try_out(game)
        return game, game.logic
