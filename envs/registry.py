"""Games by name. A game's module is imported only when that game is asked for."""

import pkgutil
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import gymnasium
import pettingzoo

from sparring.envs.errors import InputError, unknown
from sparring.envs.options import nested, split_pairs

if TYPE_CHECKING:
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
    """The game that a spec such as `forest` or `betting:chips=8,matches=3` names."""
    if not isinstance(spec, str | int):
        return type(spec).read(spec.options | options, "option") if options else spec
    name, _, listed = str(spec).partition(":")
    if name not in GAMES:
        raise unknown("game", name, GAMES)
    game: type[Game] = pkgutil.resolve_name(GAMES[name].game)
    texts = split_pairs(listed.split(",") if listed else [])
    values = {
        key: None if text.lower() in ("null", "none") else text for key, text in texts.items()
    }
    if (values or options) and not game.model_fields:
        raise InputError(f"{name} has no options: leave out {next(iter(values | options))!r}.")
    return game.read(nested(values | options), f"{name} option")


def make(game: str, *, render_mode: str | None = None, **options: Any) -> Any:
    """The game's environment. Options may be in the spec or keywords.

    It is PettingZoo's AEC for chess and Forest, its Parallel for betting, and Gymnasium's for 2048
    and Tetris.
    """
    variant = find_game(game, **options)
    return pkgutil.resolve_name(ADAPTERS[GAMES[variant.name].interface])(variant, render_mode)


def register_all() -> None:
    for name, entry in GAMES.items():
        adapter, arguments = ADAPTERS[entry.interface], {"game": name}
        if entry.interface == "gymnasium":
            gymnasium.register(
                entry.id, adapter, vector_entry_point=VECTOR_ADAPTER, kwargs=arguments
            )
        else:
            pettingzoo.register(entry.interface, entry.id, adapter, kwargs=arguments)
