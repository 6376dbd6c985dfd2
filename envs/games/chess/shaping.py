"""Reward shaping for chess. It changes a learner's rewards, and never a game's result."""

from typing import Annotated

import numpy as np
from pydantic import Field

from sparring.core.arrays import Floats, Ints
from sparring.core.jit import compiled
from sparring.core.options import Options
from sparring.envs.games.chess.layout import REWARD_COUNT, REWARDS
from sparring.envs.games.chess.piece_square_tables import PIECE_SQUARE_TABLES
from sparring.envs.games.chess.position import (
    NONE,
    TURN,
    captured_square,
    castling_rook,
    piece_type_at,
    unpack_move,
)

Reward = Annotated[float, Field(ge=-1e6, le=1e6)]


class Shaping(Options):
    """The size of each shaped reward. A state stores them in this order."""

    win: Reward = 1.0
    loss: Reward = -1.0
    invalid_action: Reward = -5e-5
    valid_action: Reward = 1e-5
    castling: Reward = 1e-3
    promotion: Reward = 1e-4
    capture: Reward = 10.0
    """The reward for a capture, as a multiple of the captured piece's setting below."""
    pawn: Reward = 1e-6
    knight: Reward = 3e-6
    bishop: Reward = 3e-6
    rook: Reward = 5e-6
    queen: Reward = 9e-6
    king: Reward = 50e-6


WIN, LOSS, INVALID_ACTION, VALID_ACTION, CASTLES, PROMOTES, CAPTURE, PIECE_VALUES = range(8)


def store_rewards(state: Ints, shaping: Shaping | None) -> None:
    """Write the reward settings into the state. With no shaping, legal moves get no reward."""
    values = np.array(list((shaping or Shaping()).model_dump().values()))
    if shaping is None:
        values[VALID_ACTION:] = 0.0
    state[REWARDS : REWARDS + REWARD_COUNT] = values.view(np.int64)


@compiled
def reward_setting(state: Ints, index: int) -> float:
    """Return the reward setting with this index, such as WIN."""
    values: Floats = state.view(np.float64)
    return float(values[REWARDS + index])


@compiled
def move_reward(state: Ints, move: int) -> float:
    """Return the shaped reward for a legal move that is about to be made."""
    source, target, promotion = unpack_move(move)
    piece_type = piece_type_at(state, source)
    square_value = PIECE_SQUARE_TABLES[piece_type, target ^ 56 * (1 - state[TURN])]
    reward: float = (
        reward_setting(state, VALID_ACTION)
        + reward_setting(state, PIECE_VALUES + piece_type) * square_value
    )
    victim = piece_type_at(state, captured_square(state, piece_type, target))
    if victim != NONE:
        reward += reward_setting(state, CAPTURE) * reward_setting(state, PIECE_VALUES + victim)
    if castling_rook(piece_type, source, target)[0] != NONE:
        reward += reward_setting(state, CASTLES)
    if promotion:
        reward += reward_setting(state, PROMOTES)
    return reward
