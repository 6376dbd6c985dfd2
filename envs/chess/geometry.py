"""Which squares a piece reaches. Square `8 * rank + file` is that bit of an int64, from a1 at 0."""

import itertools
from collections.abc import Iterable

import numpy as np

from sparring.envs.arrays import Ints
from sparring.envs.bits import highest_bit, lowest_bit
from sparring.envs.compiled import compiled

Step = tuple[int, int]
"""Files to the right and ranks up."""

# The order of these lists fixes the numbers of actions.
_NEARBY: list[Step] = list(itertools.product(range(-2, 3), range(-2, 3)))
STEPS = [(file, rank) for file, rank in _NEARBY if max(abs(file), abs(rank)) == 1]
JUMPS = [(file, rank) for file, rank in _NEARBY if abs(file * rank) == 2]
STRAIGHT = [step for step in STEPS if 0 in step]
DIAGONAL = [step for step in STEPS if 0 not in step]


def shifted(square: int, step: Step, times: int = 1) -> int:
    """The square so many steps away, or -1 if that is off the board."""
    file, rank = square % 8 + step[0] * times, square // 8 + step[1] * times
    return 8 * rank + file if 0 <= file < 8 and 0 <= rank < 8 else -1


def bitboard(squares: Iterable[int]) -> int:
    bits = sum(1 << square for square in squares if square >= 0)
    return bits - 2**64 * (bits >> 63)  # h8 is the sign bit


def _ray(square: int, step: Step) -> list[int]:
    return [found for times in range(1, 8) if (found := shifted(square, step, times)) >= 0]


def _leaps(steps: Iterable[Step]) -> Ints:
    return np.array([bitboard(shifted(square, step) for step in steps) for square in range(64)])


def _alignments() -> tuple[Ints, Ints]:
    between, beyond = np.zeros((2, 64, 64), np.int64)
    for square, step in itertools.product(range(64), STEPS):
        ray = _ray(square, step)
        for distance, other in enumerate(ray):
            between[square, other], beyond[square, other] = bitboard(ray[:distance]), bitboard(ray)
    return between, beyond


KING_STEPS, KNIGHT_JUMPS = _leaps(STEPS), _leaps(JUMPS)
PAWN_CAPTURES = np.array([_leaps([(-1, up), (1, up)]) for up in (1, -1)])  # (sides, 64)
# (64, 64): the squares strictly between two in line, and the ray from the first through the second.
BETWEEN, RAY_THROUGH = _alignments()
END_RANKS = bitboard([*range(8), *range(56, 64)])
DARK_SQUARES = bitboard(square for square in range(64) if (square + square // 8) % 2 == 0)

# (4 lines, 2 ways, 65): the ray towards higher squares, then towards lower. The last entry is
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
def _slide(line: int, square: int, occupied: int) -> int:
    """Both rays along a line, less what lies behind the nearest piece on each."""
    up, down = _RAYS[line, 0, square], _RAYS[line, 1, square]
    hidden = (
        _RAYS[line, 0, lowest_bit(up & occupied)] | _RAYS[line, 1, highest_bit(down & occupied)]
    )
    return int((up | down) ^ hidden)


@compiled
def rook_reach(square: int, occupied: int) -> int:
    return _slide(0, square, occupied) | _slide(1, square, occupied)


@compiled
def bishop_reach(square: int, occupied: int) -> int:
    return _slide(2, square, occupied) | _slide(3, square, occupied)
