"""`compare`: one page for several runs, whose snapshots meet to tie their ratings."""

import contextlib
from collections.abc import Sequence

from sparring.core.errors import InputError
from sparring.core.user_code.loading import absolute_spec
from sparring.envs.registry import GameLike, find_game
from sparring.league.report.comparison.page import GAMES, Comparison, compare_stores
from sparring.league.store.database import Store
from sparring.league.store.folders import explain_write_errors
from sparring.players.snapshots.runs import PathLike, find_home


def compare(
    runs: Sequence[PathLike],
    *,
    game: GameLike | None = None,
    network: str | None = None,
    games: int = GAMES,
    home: PathLike | None = None,
) -> Comparison:
    """Compare runs of one game, by their ids or folders, and write the page into the home.

    Snapshots of different runs meet for `games` games, and the latest of two runs for four times
    as many. A user's own `game` or `network` runs only if it is named here.
    """
    root = find_home(home)
    if isinstance(runs, str):
        raise InputError("Give the runs to compare as a list of two or more.")
    variant = None if game is None else find_game(game)
    with contextlib.ExitStack() as stack, explain_write_errors(root):
        stores = [stack.enter_context(Store.find(str(run), root)) for run in runs]
        return compare_stores(stores, root, games, variant, network and absolute_spec(network))
