"""Games by name. A game's module is imported only when that game is asked for."""

import pkgutil
from typing import TYPE_CHECKING, Any

from sparring.envs.errors import InputError, unknown
from sparring.envs.options import split_pairs

if TYPE_CHECKING:
    from sparring.envs.game import Game

GAMES = {
    "forest": "sparring.envs.forest.game:Forest",
}


def find_game(spec: "str | Game", /, **options: Any) -> "Game":
    """The game that a spec such as `forest` or `betting:chips=8,matches=3` names."""
    if not isinstance(spec, str | int):
        return spec
    name, _, listed = str(spec).partition(":")
    if name not in GAMES:
        raise unknown("game", name, GAMES)
    game: type[Game] = pkgutil.resolve_name(GAMES[name])
    values = split_pairs(listed.split(",") if listed else []) | options
    if values and not game.model_fields:
        raise InputError(f"{name} has no options: leave out {next(iter(values))!r}.")
    return game.read(values, f"{name} option")


def make(game: str, *, render_mode: str | None = None, **options: Any) -> Any:
    """A PettingZoo environment of the game. Options may be in the spec or keywords."""
    from sparring.envs.adapters.turns import TurnEnv

    return TurnEnv(find_game(game, **options), render_mode)
