"""Perft: counting the move sequences of a given length, the usual check of a move generator."""

import numpy as np

from sparring.envs.arrays import Ints
from sparring.envs.chess.fen import read_fen
from sparring.envs.chess.moves import MOST_MOVES, generate
from sparring.envs.chess.position import POSITION_SIZE, make
from sparring.envs.compiled import compiled


def perft(fen: str, depth: int) -> int:
    """The count under the standard rules, with no draws."""
    if depth < 1:
        return 1
    positions = np.tile(read_fen(fen), (depth, 1))
    return _count(positions, np.empty((depth, MOST_MOVES), np.int64), np.empty(depth, np.int64))


@compiled
def _count(positions: Ints, moves: Ints, left: Ints) -> int:
    """Depth first, with a row of each array for each ply. The last ply's moves are only listed."""
    total, ply = 0, 0
    left[0] = generate(positions[0], moves[0])
    while ply >= 0:
        if ply == len(left) - 1:
            total += left[ply]
            ply -= 1
        elif left[ply] == 0:
            ply -= 1
        else:
            left[ply] -= 1
            for field in range(POSITION_SIZE):
                positions[ply + 1, field] = positions[ply, field]
            make(positions[ply + 1], moves[ply, left[ply]])
            ply += 1
            left[ply] = generate(positions[ply], moves[ply])
    return total
