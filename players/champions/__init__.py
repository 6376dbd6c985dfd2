"""The trained players that come with the package: a snapshot for each game, beside this file."""

from pathlib import Path

from sparring.core.errors import InputError
from sparring.envs.game import Game
from sparring.players.snapshots.snapshot import SUFFIX

CHAMPION = "champion"
FOLDER = Path(__file__).parent
MAX_BYTES = 3_000_000


def champion_games() -> list[str]:
    """Return the names of the games that have a champion."""
    return sorted(path.stem for path in FOLDER.glob(f"*{SUFFIX}"))


def champion_path(game: Game) -> Path:
    """Return the path of the snapshot of the game's champion."""
    if game.name not in champion_games():
        raise InputError(f"{game.name} has no champion. Train a player, and name its run.")
    return FOLDER / f"{game.name}{SUFFIX}"
