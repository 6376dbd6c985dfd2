"""Perft: counting the move sequences of a given length, the usual check of a move generator."""

import numpy as np

from sparring.core.arrays import Ints
from sparring.core.jit import compiled
from sparring.envs.games.chess.fen import read_fen
from sparring.envs.games.chess.moves import MAX_MOVES, generate
from sparring.envs.games.chess.position import POSITION_SIZE, do_move


def perft(fen: str, depth: int) -> int:
    """Count the move sequences of length `depth` under the standard rules, ignoring draws."""
    if depth < 1:
        return 1
    positions = np.tile(read_fen(fen), (depth, 1))
    return _count(positions, np.empty((depth, MAX_MOVES), np.int64), np.empty(depth, np.int64))


@compiled
def _count(positions: Ints, moves: Ints, remaining: Ints) -> int:
    """Count leaves depth first, with one array row per ply and bulk counting at the last ply."""
    total, ply = 0, 0
    remaining[0] = generate(positions[0], moves[0])
    while ply >= 0:
        if ply == len(remaining) - 1:
            total += remaining[ply]
            ply -= 1
        elif remaining[ply] == 0:
            ply -= 1
        else:
            remaining[ply] -= 1
            for field in range(POSITION_SIZE):
                positions[ply + 1, field] = positions[ply, field]
            do_move(positions[ply + 1], moves[ply, remaining[ply]])
            ply += 1
            remaining[ply] = generate(positions[ply], moves[ply])
    return total
