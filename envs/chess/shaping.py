"""Shaped rewards. They change what a learner is paid, and never a game's result."""

from typing import Annotated

import numpy as np
from pydantic import Field

from sparring.envs.arrays import Floats, Ints
from sparring.envs.chess.layout import REWARD_COUNT, REWARDS
from sparring.envs.chess.position import (
    NONE,
    TURN,
    captured_square,
    castling_rook,
    kind_at,
    unpack,
)
from sparring.envs.chess.square_values import SQUARE_VALUES
from sparring.envs.compiled import compiled
from sparring.envs.options import Options

Amount = Annotated[float, Field(ge=-1e6, le=1e6)]


class Shaping(Options):
    """A state holds these in this order."""

    win: Amount = 1.0
    loss: Amount = -1.0
    invalid_action: Amount = -5e-5
    valid_action: Amount = 1e-5
    castling: Amount = 1e-3
    promotion: Amount = 1e-4
    capture: Amount = 10.0
    """A capture pays this many times the taken piece's strength."""
    pawn: Amount = 1e-6
    knight: Amount = 3e-6
    bishop: Amount = 3e-6
    rook: Amount = 5e-6
    queen: Amount = 9e-6
    king: Amount = 50e-6


WIN, LOSS, INVALID_ACTION, VALID_ACTION, CASTLES, PROMOTES, CAPTURE, STRENGTHS = range(8)


def store(state: Ints, shaping: Shaping | None) -> None:
    """Without shaping, only the result and invalid actions are paid."""
    amounts = np.array(list((shaping or Shaping()).model_dump().values()))
    if shaping is None:
        amounts[VALID_ACTION:] = 0.0
    state[REWARDS : REWARDS + REWARD_COUNT] = amounts.view(np.int64)


@compiled
def amount(state: Ints, which: int) -> float:
    amounts: Floats = state.view(np.float64)
    return float(amounts[REWARDS + which])


@compiled
def move_reward(state: Ints, move: int) -> float:
    """For a legal move that is about to be made."""
    source, target, promotion = unpack(move)
    kind = kind_at(state, source)
    square_value = SQUARE_VALUES[kind, target ^ 56 * (1 - state[TURN])]
    reward: float = amount(state, VALID_ACTION) + amount(state, STRENGTHS + kind) * square_value
    victim = kind_at(state, captured_square(state, kind, target))
    if victim != NONE:
        reward += amount(state, CAPTURE) * amount(state, STRENGTHS + victim)
    if castling_rook(kind, source, target)[0] != NONE:
        reward += amount(state, CASTLES)
    if promotion:
        reward += amount(state, PROMOTES)
    return reward
