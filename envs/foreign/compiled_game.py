"""A user's compiled game, behind a stand-in of ours that can be sent to workers and stored."""

import functools
import json
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box

from sparring.envs.arrays import Ints
from sparring.envs.compiled_game import CompiledGame
from sparring.envs.drawing import Tile
from sparring.envs.errors import InputError
from sparring.envs.foreign.game import STEP_LIMIT, TRIAL_GAMES, ForeignGame, running
from sparring.envs.game import Game
from sparring.envs.rules import Rules
from sparring.envs.state import ENDING, HEADER, MOVERS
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
        _check_description(game)
        _try_out(game)
        return game, game.logic


def _check_description(game: CompiledGame) -> None:
    if game.seats not in (1, 2) or (game.simultaneous and game.seats == 1):
        raise InputError("seats must be 2, or 1 if it is not simultaneous")
    if not (isinstance(game.observation_space, Box) and 1 <= game.action_count <= 2**16):
        raise InputError("it needs a Box as its observation_space, and 1 to 65,536 actions")
    if not (isinstance(game.opening_steps, int) and game.opening_steps >= 0):
        raise InputError("opening_steps must be a whole number, 0 or more")
    if not (isinstance(game.endings, tuple) and all(isinstance(e, str) for e in game.endings)):
        raise InputError("endings must be a tuple of names")
    if turned := game.symmetries:
        sizes = game.observation_space.low.size, game.action_count
        for table, size in zip((turned.entries, turned.actions), sizes, strict=True):
            orders = np.tile(np.arange(size), (max(len(turned.entries), 1), 1))
            is_whole = isinstance(table, np.ndarray) and table.dtype.kind in "iu"
            if not (is_whole and np.array_equal(np.sort(table), orders)):
                raise InputError("symmetries needs two integer arrays, whose rows are permutations")


def _try_out(game: CompiledGame) -> None:
    """Compiled code checks nothing, so random games are held to the promises that it relies on."""
    seeds, random = np.arange(TRIAL_GAMES), np.random.default_rng(0)
    start = np.atleast_2d(game.start(seeds))
    if start.dtype != np.int64 or start.shape[1] < HEADER or len(start) not in (1, len(seeds)):
        raise InputError("start must return a blank_state of at least HEADER fields")
    batch, movers = game.batch(seeds), (0, 1, 2, 3)[: game.seats + 1 + game.simultaneous]
    for _ in range(STEP_LIMIT):
        states, (rows, seats) = batch.states, batch.waiting()
        if not np.isin(states[:, MOVERS], movers).all():
            raise InputError("MOVERS names a seat that it lacks, or two while not simultaneous")
        if not np.isin(states[:, ENDING], range(len(game.endings))).all():
            raise InputError("a game ends with a number that is not a place in endings")
        if batch.over.all():
            return
        counts, listed = batch.legal_counts[rows, seats], batch.listed(rows, seats)
        if len(rows) < np.bitwise_count(states[:, MOVERS]).sum():
            raise InputError("legal must list an action for every seat that is to move")
        if counts.max() > game.most_legal or listed.max() >= game.action_count:
            raise InputError("legal lists an action beyond action_count, or too many")
        actions = np.zeros(batch.legal_counts.shape, np.int64)
        actions[rows, seats] = listed[np.arange(len(rows)), random.integers(counts)]
        batch.step(actions)
    raise InputError(f"a random game must end within {STEP_LIMIT:,} steps")
