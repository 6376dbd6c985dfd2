"""Players that a Python program gives as objects. Each gets a spec, `python:NAME`, in its process.

Whatever takes a spec then takes them. Workers get the loaded player, and so need no name.
"""

import contextlib
import copy
import functools
import hashlib
import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import CodeType
from typing import Any

from sparring.core.errors import InputError
from sparring.envs.game import Game
from sparring.players.player import Player
from sparring.players.user_player import GuardedPlayer, UserPlayer

KIND = "python"

PlayerObject = Player | Callable[..., Any]

_objects: dict[str, PlayerObject] = {}
_taken: ContextVar[set[str] | None] = ContextVar("taken", default=None)


@contextlib.contextmanager
def distinct_names() -> Iterator[None]:
    """Refuse two objects of one name within the block. Later, one may replace the other."""
    outer = _taken.get()
    token = _taken.set(set() if outer is None else outer)
    try:
        yield
    finally:
        _taken.reset(token)


def register(player: object, name: object = None) -> str:
    """Return the spec of a `Player` or a function."""
    if isinstance(player, type) or not (isinstance(player, Player) or callable(player)):
        raise InputError(f"A player is a spec, a Player or a function, and not {player!r}.")
    given = _name_of(player) if name is None else str(name)
    key = re.sub(r'[,\[\]{}"]', " ", given).strip()  # without what a spec would be split by
    if (taken := _taken.get()) is not None:
        if key in taken and _objects[key] != player:
            raise InputError(
                f"Two players are called {key!r}. Name a tournament's in a dictionary, or set a "
                "function's __name__ or a Player's name."
            )
        taken.add(key)
    _objects[key] = player
    return f"{KIND}:{key},name={key}"


def load_object_player(head: str, game: Game) -> Player:
    """Return a player that `register` was given. One that was loaded by a spec keeps that."""
    if (found := _objects.get(name := head.partition(":")[2])) is None:
        raise InputError(f"{name} was a Python object. Give it again, from Python.")
    if not isinstance(found, Player):
        caller = UserPlayer(game, name, lambda _: found)
        caller.spec, caller.checksum = head, _checksum(found)
        return caller
    if not found.can_play(game):
        raise InputError(f"{name} was made for {found.game.spec}, and cannot play {game.spec}.")
    player = copy.copy(found)
    player.game = game
    if not type(player).__module__.startswith("sparring."):
        player = GuardedPlayer(player)
        player.checksum = found.checksum or _checksum(found.choose, found.policy)
    if player.spec == type(player).__name__ or player.spec.startswith(f"{KIND}:"):
        player.spec = head
    return player


def _name_of(player: PlayerObject) -> str:
    if isinstance(player, Player):
        return player.name
    function = player if hasattr(player, "__name__") else getattr(player, "func", player)
    return getattr(function, "__name__", type(function).__name__).strip("<>")


def _checksum(*functions: Callable[..., Any]) -> str:
    """Return a hash of their instructions and constants. The data that they read is not seen."""
    return hashlib.sha256(repr(_essence(functions)).encode()).hexdigest()


def _essence(value: Any) -> Any:
    """Return what identifies a function or a constant in any process, as plain data."""
    if isinstance(value, functools.partial):
        return _essence((value.func, value.args, value.keywords))
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _essence(value.co_consts)
    if isinstance(value, tuple | list):
        return list(map(_essence, value))
    if isinstance(value, dict | frozenset | set):
        items = value.items() if isinstance(value, dict) else value
        return sorted(repr(_essence(item)) for item in items)
    if getattr(value, "__module__", "").startswith("sparring."):
        return None  # which may change with a release
    if hasattr(value, "__code__"):
        return _essence((value.__code__, value.__defaults__, value.__kwdefaults__))
    return value if isinstance(value, int | float | str | bytes | None) else type(value).__name__
