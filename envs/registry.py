"""The registry that turns a spec into a game. A game's module is imported only on demand."""

import functools
import json
import pkgutil
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import gymnasium
import numpy as np
import pettingzoo

from sparring.core.errors import InputError, unknown_name
from sparring.core.options import parse_value, split_commas, split_pairs
from sparring.core.user_code.loading import absolute_spec, is_file_spec, wrap_user_errors
from sparring.envs.wrappers import rllib_registry, sources

if TYPE_CHECKING:  # importing these loads Numba, which `import sparring.envs` does without
    from sparring.envs.compiled.game import CompiledGame
    from sparring.envs.game import Game


class Entry(NamedTuple):
    """One built-in game."""

    game: str
    """The game's class, as `module:Class`."""
    interface: Literal["aec", "parallel", "gymnasium"]
    id: str
    """The game's id in PettingZoo's registry, or Gymnasium's."""


GAMES = {
    "forest": Entry("sparring.envs.games.forest.game:Forest", "aec", "sparring/forest-v0"),
    "betting": Entry("sparring.envs.games.betting.game:Betting", "parallel", "sparring/betting-v0"),
    "chess": Entry("sparring.envs.games.chess.game:Chess", "aec", "sparring/chess-v0"),
    "2048": Entry("sparring.envs.games.twenty48.game:Twenty48", "gymnasium", "2048game-v0"),
    "tetris": Entry("sparring.envs.games.tetris.game:Tetris", "gymnasium", "Tetris-v0"),
}
ADAPTERS = {
    "aec": "sparring.envs.adapters.aec:TurnEnv",
    "parallel": "sparring.envs.adapters.parallel:SimultaneousEnv",
    "gymnasium": "sparring.envs.adapters.single:SingleEnv",
}
VECTOR_ADAPTER = "sparring.envs.adapters.vector:BatchEnv"
OPENSPIEL = "openspiel:"  # its package is imported only for such a game
USER_SPECS = ("gymnasium:ID", "pettingzoo:ID", "openspiel:NAME", "rllib:NAME", "file.py:factory")


GameLike = str | Callable[..., Any]
"""A game's spec, or the class or factory of an environment."""


def find_game(spec: "GameLike | Game", /, **options: Any) -> "Game":
    """Return the game that a spec such as `betting:chips=8` or `gymnasium:CartPole-v1` names."""
    if callable(spec):
        spec = factory_spec(spec)
    elif hasattr(spec, "reset"):
        raise InputError("A game is played in many environments: give its class or a factory.")
    if not isinstance(spec, str | int):
        return spec.varied(options) if options else spec
    rllib_registry.keep_registrations()  # the caller may go on to start and stop a Ray
    head, *pairs = split_commas(str(spec))
    if head.startswith(OPENSPIEL):
        from sparring.envs.openspiel.loading import load_spiel_game

        return load_spiel_game(head.removeprefix(OPENSPIEL), _parse_options(pairs) | options)
    if source := _user_source(head):
        from sparring.envs.wrappers.compiled_game import is_compiled, load_compiled_game
        from sparring.envs.wrappers.game import load_env_game

        if is_file_spec(source) and is_compiled(source):
            return load_compiled_game(absolute_spec(source), _parse_options(pairs) | options)
        return load_env_game(source, _parse_options(pairs) | options)
    name, _, rest = str(spec).partition(":")
    if name not in GAMES:
        raise unknown_name("game", name, [*GAMES, *USER_SPECS, *rllib_registry.registered_names()])
    game: CompiledGame = pkgutil.resolve_name(GAMES[name].game)()
    texts = split_pairs(rest.split(",") if rest else [])
    values = {key: None if t.lower() in ("null", "none") else t for key, t in texts.items()}
    return game.varied(values | options)


def game_spec(env: str | type | Callable[..., Any], env_config: Mapping[str, Any]) -> str:
    """Return the spec of what RLlib's `config.environment(env, env_config=...)` was given.

    `env` is a spec, a name from `register_env`, a Gymnasium id, or a class or its dotted path. An
    environment's class is registered under its name, and a `CompiledGame` is named by its file.
    The result has absolute paths, and gives itself again. No trial games are played.
    """
    options = _plain_options(env_config)
    head, *pairs = split_commas(str(env) if isinstance(env, str | int) else _creator_spec(env))
    if (source := _user_source(head)) is None:
        if head.partition(":")[0] in GAMES or head.startswith(OPENSPIEL):
            return find_game(",".join([head, *pairs]), **options).spec
        if re.fullmatch(r"\w+(\.\w+)+", head):
            with wrap_user_errors(f"Importing {head}"):
                creator = pkgutil.resolve_name(head)
            return game_spec(creator, _parse_options(pairs) | options)
        source = _gymnasium_source(head)
    return sources.format_spec(sources.canonical_source(source), _parse_options(pairs) | options)


def factory_spec(factory: Callable[..., Any]) -> str:
    """Return the spec of an environment's class or factory, which this process then knows.

    The keywords of a `functools.partial` become options, and a lambda is named by what it makes.
    """
    if isinstance(factory, functools.partial) and not factory.args:
        return game_spec(factory_spec(factory.func), factory.keywords)
    if getattr(factory, "__name__", "<").startswith("<"):
        return sources.register_anonymous(factory)
    return game_spec(factory, {})


def stored_game(name: str, options: Mapping[str, Any]) -> "Game":
    """Return the game that a stored file describes, without running any of a user's code."""
    if name in GAMES:
        return find_game(name, **options)
    if name.startswith(OPENSPIEL):
        from sparring.envs.openspiel.game import SpielGame

        return SpielGame.read(options, "option")
    if not sources.is_user_source(name):
        raise unknown_name("game", name, GAMES)
    from sparring.envs.wrappers.compiled_game import CompiledGameRecord
    from sparring.envs.wrappers.game import EnvGame

    return (CompiledGameRecord if "reasons" in options else EnvGame).read(options, "option")


def make(game: GameLike, *, render_mode: str | None = None, **options: Any) -> Any:
    """Create the game's environment. Options may be in the spec or keywords.

    It is PettingZoo's AEC for a game of turns, its Parallel for simultaneous moves, and Gymnasium's
    for a single player. A user's environment is returned as it is, unless it is given a history.
    """
    variant: Any = find_game(game, **options)
    if hasattr(variant, "env") and not variant.sparring_history:
        return variant.varied({"render_mode": render_mode} if render_mode else {}).env()
    interface = "gymnasium" if variant.seats == 1 else "parallel" if variant.simultaneous else "aec"
    return pkgutil.resolve_name(ADAPTERS[interface])(variant, render_mode)


def register_all() -> None:
    """Add the built-in games to Gymnasium's and PettingZoo's registries."""
    for name, entry in GAMES.items():
        adapter, arguments = ADAPTERS[entry.interface], {"game": name}
        if entry.interface == "gymnasium":
            gymnasium.register(
                entry.id, adapter, vector_entry_point=VECTOR_ADAPTER, kwargs=arguments
            )
        else:
            pettingzoo.register(entry.interface, entry.id, adapter, kwargs=arguments)


def _user_source(head: str) -> str | None:
    """Return the source of a user's game, given a spec up to its first comma, or else None."""
    if sources.is_user_source(head):
        return head
    if head.partition(":")[0] not in GAMES and rllib_registry.is_registered(head):
        return rllib_registry.PREFIX + head
    return None


def _gymnasium_source(env_id: str) -> str:
    try:
        return sources.canonical_source(f"gymnasium:{env_id}")
    except InputError:
        if ":" in env_id:  # it names a module, and so is meant for Gymnasium
            raise
    known = [*GAMES, *rllib_registry.registered_names(), *USER_SPECS, *gymnasium.registry]
    raise unknown_name("environment", env_id, known)


def _creator_spec(creator: Any) -> str:
    """Return the spec of a game's class, or of an environment's class or function."""
    from sparring.envs.compiled.game import CompiledGame

    if not callable(creator):
        raise InputError(f"An environment is given by its name or class, not as {creator!r}.")
    if not (isinstance(creator, type) and issubclass(creator, CompiledGame)):
        return sources.register_creator(creator)
    built_in = {entry.game: name for name, entry in GAMES.items()}
    return built_in.get(f"{creator.__module__}:{creator.__name__}") or sources.class_source(creator)


def _parse_options(pairs: list[str]) -> dict[str, Any]:
    return {key: parse_value(text) for key, text in split_pairs(pairs).items()}


def _plain_options(env_config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options as JSON data, and refuse any that a spec cannot hold."""
    options = {}
    for key, value in env_config.items():
        if not (isinstance(key, str) and re.fullmatch(r"[\w./:+-]+", key)):
            raise InputError(f"The env_config key {key!r} must be a name, such as 'board_size'.")
        try:
            options[key] = json.loads(json.dumps(_plain(value), allow_nan=False))
        except (TypeError, ValueError, RecursionError):
            raise InputError(
                f"env_config[{key!r}] must be plain data, as in JSON, since it is stored with the "
                "results. Build other objects inside the environment's creator."
            ) from None
    return options


def _plain(value: Any) -> Any:
    """Convert NumPy's scalars, which Tune may sample, and refuse keys that JSON would change."""
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise TypeError
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value
