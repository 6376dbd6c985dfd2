"""Whatever picks a move: baselines, solved tables, search, snapshots and UCI engines."""

from sparring.players.player import Player
from sparring.players.registry import load

__all__ = ["Player", "load"]
