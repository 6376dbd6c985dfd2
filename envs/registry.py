"""Games by name. A game's module is imported only when that game is asked for."""

import pkgutil
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import gymnasium
import pettingzoo

from sparring.envs.errors import unknown
from sparring.envs.options import plain_value, split_commas, split_pairs
from sparring.envs.user_code import anchored, names_a_file

if TYPE_CHECKING:
    from sparring.envs.compiled_game import CompiledGame
    from sparring.envs.game import Game


class Entry(NamedTuple):
    game: str
    interface: Literal["aec", "parallel", "gymnasium"]
    id: str
    """In PettingZoo's registry, or Gymnasium's."""


GAMES = {
    "forest": Entry("sparring.envs.forest.game:Forest", "aec", "sparring/forest-v0"),
    "betting": Entry("sparring.envs.betting.game:Betting", "parallel", "sparring/betting-v0"),
    "chess": Entry("sparring.envs.chess.game:Chess", "aec", "sparring/chess-v0"),
    "2048": Entry("sparring.envs.twenty48.game:Twenty48", "gymnasium", "2048game-v0"),
    "tetris": Entry("sparring.envs.tetris.game:Tetris", "gymnasium", "Tetris-v0"),
}
ADAPTERS = {
    "aec": "sparring.envs.adapters.turns:TurnEnv",
    "parallel": "sparring.envs.adapters.parallel:SimultaneousEnv",
    "gymnasium": "sparring.envs.adapters.single:SingleEnv",
}
VECTOR_ADAPTER = "sparring.envs.adapters.vector:BatchEnv"


def find_game(spec: "str | Game", /, **options: Any) -> "Game":
    """The game that a spec such as `betting:chips=8` or `gymnasium:CartPole-v1` names."""
    if not isinstance(spec, str | int):
        return spec.varied(options) if options else spec
    source, *listed = split_commas(str(spec))
    if _is_users(source):
        from sparring.envs.foreign.compiled_game import is_compiled, users_game
        from sparring.envs.foreign.game import foreign_game

        values = {key: plain_value(text) for key, text in split_pairs(listed).items()}
        if names_a_file(source) and is_compiled(source):
            return users_game(anchored(source), values | options)
        return foreign_game(source, values | options)
    name, _, rest = str(spec).partition(":")
    if name not in GAMES:
        raise unknown("game", name, [*GAMES, "gymnasium:ID", "pettingzoo:ID", "file.py:factory"])
    game: CompiledGame = pkgutil.resolve_name(GAMES[name].game)()
    texts = split_pairs(rest.split(",") if rest else [])
    values = {key: None if t.lower() in ("null", "none") else t for key, t in texts.items()}
    return game.varied(values | options)


def stored_game(name: str, options: Mapping[str, Any]) -> "Game":
    """The game with this `name` and these `options`. It runs none of a user's code."""
    if name in GAMES:
        return find_game(name, **options)
    if not _is_users(name):
        raise unknown("game", name, GAMES)
    from sparring.envs.foreign.compiled_game import Record
    from sparring.envs.foreign.game import ForeignGame

    return (Record if "reasons" in options else ForeignGame).read(options, "option")


def _is_users(source: str) -> bool:
    return source.startswith(("gymnasium:", "pettingzoo:")) or names_a_file(source)


def make(game: str, *, render_mode: str | None = None, **options: Any) -> Any:
    """The game's environment. Options may be in the spec or keywords.

    It is PettingZoo's AEC for chess and Forest, its Parallel for betting, and Gymnasium's for 2048
    and Tetris. For a user's own environment, it is that.
    """
    variant: Any = find_game(game, **options)
    if hasattr(variant, "env"):
        return variant.varied({"render_mode": render_mode} if render_mode else {}).env()
    interface = "gymnasium" if variant.seats == 1 else "parallel" if variant.simultaneous else "aec"
    return pkgutil.resolve_name(ADAPTERS[interface])(variant, render_mode)


def register_all() -> None:
    for name, entry in GAMES.items():
        adapter, arguments = ADAPTERS[entry.interface], {"game": name}
        if entry.interface == "gymnasium":
            gymnasium.register(
                entry.id, adapter, vector_entry_point=VECTOR_ADAPTER, kwargs=arguments
            )
        else:
            pettingzoo.register(entry.interface, entry.id, adapter, kwargs=arguments)
