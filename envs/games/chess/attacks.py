"""Attack tables and sliding attacks. Square `8 * rank + file` is that bit of an int64; a1 is 0.

Sliding pieces use the classical approach: precomputed rays, cut at the first blocker by a bit scan.
"""

import itertools
from collections.abc import Iterable

import numpy as np

from sparring.core.arrays import Ints
from sparring.core.bits import highest_bit, lowest_bit
from sparring.core.jit import compiled

Offset = tuple[int, int]
"""An offset on the board, as (files to the right, ranks up)."""

# The order of these lists fixes the action indices.
_NEARBY: list[Offset] = list(itertools.product(range(-2, 3), range(-2, 3)))
DIRECTIONS = [(file, rank) for file, rank in _NEARBY if max(abs(file), abs(rank)) == 1]
KNIGHT_OFFSETS = [(file, rank) for file, rank in _NEARBY if abs(file * rank) == 2]
ORTHOGONAL = [step for step in DIRECTIONS if 0 in step]
DIAGONAL = [step for step in DIRECTIONS if 0 not in step]


def shifted(square: int, step: Offset, times: int = 1) -> int:
    """Return the square `times` steps away, or -1 if that is off the board."""
    file, rank = square % 8 + step[0] * times, square // 8 + step[1] * times
    return 8 * rank + file if 0 <= file < 8 and 0 <= rank < 8 else -1


def bitboard(squares: Iterable[int]) -> int:
    """Return the bitboard of these squares as a signed 64-bit integer, ignoring any -1."""
    bits = sum(1 << square for square in squares if square >= 0)
    return bits - 2**64 * (bits >> 63)  # h8 is the sign bit


def _ray(square: int, step: Offset) -> list[int]:
    return [found for times in range(1, 8) if (found := shifted(square, step, times)) >= 0]


def _leaper_attacks(steps: Iterable[Offset]) -> Ints:
    return np.array([bitboard(shifted(square, step) for step in steps) for square in range(64)])


def _between_and_ray_tables() -> tuple[Ints, Ints]:
    between, through = np.zeros((2, 64, 64), np.int64)
    for square, step in itertools.product(range(64), DIRECTIONS):
        ray = _ray(square, step)
        for distance, other in enumerate(ray):
            between[square, other], through[square, other] = bitboard(ray[:distance]), bitboard(ray)
    return between, through


KING_ATTACKS, KNIGHT_ATTACKS = _leaper_attacks(DIRECTIONS), _leaper_attacks(KNIGHT_OFFSETS)
PAWN_ATTACKS = np.array([_leaper_attacks([(-1, up), (1, up)]) for up in (1, -1)])  # (sides, 64)
# (64, 64): the squares strictly between two in line, and the ray from the first through the second.
BETWEEN, RAY_THROUGH = _between_and_ray_tables()
BACK_RANKS = bitboard([*range(8), *range(56, 64)])
DARK_SQUARES = bitboard(square for square in range(64) if (square + square // 8) % 2 == 0)

# (4 lines, 2 directions, 65): the ray towards higher squares, then towards lower. The last entry is
# empty, and is the one that both `lowest_bit(0)` and `highest_bit(0)` index.
_RAYS = np.array(
    [
        [
            [*(bitboard(_ray(square, step)) for square in range(64)), 0]
            for step in (up, (-up[0], -up[1]))
        ]
        for up in ((1, 0), (0, 1), (1, 1), (-1, 1))
    ]
)


@compiled
def _line_attacks(line: int, square: int, occupied: int) -> int:
    """Return the attacks in both directions of a line, up to and including the first blockers."""
    up, down = _RAYS[line, 0, square], _RAYS[line, 1, square]
    blocked = (
        _RAYS[line, 0, lowest_bit(up & occupied)] | _RAYS[line, 1, highest_bit(down & occupied)]
    )
    return int((up | down) ^ blocked)


@compiled
def rook_attacks(square: int, occupied: int) -> int:
    return _line_attacks(0, square, occupied) | _line_attacks(1, square, occupied)


@compiled
def bishop_attacks(square: int, occupied: int) -> int:
    return _line_attacks(2, square, occupied) | _line_attacks(3, square, occupied)
