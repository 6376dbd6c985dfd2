"""All that a compiled game of your own is made of. docs/compiled-games.md has an example."""

from sparring.envs.afterstates import Afterstates, Halves
from sparring.envs.compiled import compiled
from sparring.envs.compiled_game import CompiledGame
from sparring.envs.rules import Rules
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
    "blank_state",
    "compiled",
    "end",
    "roll",
    "settle",
    "sole_mover",
]
