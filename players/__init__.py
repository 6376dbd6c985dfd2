"""Whatever picks a move: baselines, solved tables, search and network snapshots."""

from sparring.players.player import Player
from sparring.players.registry import load

__all__ = ["Player", "load"]
