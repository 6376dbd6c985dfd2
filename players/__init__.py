"""Whatever picks a move: baselines, solved tables, search, snapshots and UCI engines."""

from typing import TYPE_CHECKING

from sparring.core.lazy import lazy_exports

if TYPE_CHECKING:
    from sparring.players.player import Player
    from sparring.players.registry import load
else:
    __getattr__ = lazy_exports(
        {"Player": "sparring.players.player", "load": "sparring.players.registry"}
    )

__all__ = ["Player", "load"]
