"""The trained players that come with the package: a snapshot for each game, beside this file."""

from pathlib import Path

from sparring.envs.errors import InputError
from sparring.envs.game import Game
from sparring.players.snapshot import SUFFIX

CHAMPION = "champion"
FOLDER = Path(__file__).parent
MAX_BYTES = 3_000_000


def crowned() -> list[str]:
    """The names of the games that have one."""
    return sorted(path.stem for path in FOLDER.glob(f"*{SUFFIX}"))


def champion_path(game: Game) -> Path:
    if game.name not in crowned():
        raise InputError(f"{game.name} has no champion. Train a player, and name its run.")
    return FOLDER / f"{game.name}{SUFFIX}"
