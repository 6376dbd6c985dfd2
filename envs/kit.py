"""The public API for writing a compiled game. docs/compiled-games.md has an example."""

from sparring.core.jit import compiled
from sparring.envs.afterstates import Afterstates, Halves
from sparring.envs.compiled.drawing import Tile
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.compiled.rules import Rules
from sparring.envs.state import (
    BOTH,
    FIRST,
    HEADER,
    MOVERS,
    SCORE,
    STEPS,
    blank_state,
    end,
    roll,
    settle,
    sole_mover,
)
from sparring.envs.symmetries import Symmetries

__all__ = [
    "BOTH",
    "FIRST",
    "HEADER",
    "MOVERS",
    "SCORE",
    "STEPS",
    "Afterstates",
    "CompiledGame",
    "Halves",
    "Rules",
    "Symmetries",
    "Tile",
    "blank_state",
    "compiled",
    "end",
    "roll",
    "settle",
    "sole_mover",
]
