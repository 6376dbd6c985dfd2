"""The NNUE, an efficiently updatable neural network, as the alpha-beta search runs it.

It has an input for each piece on each square, and one hidden layer, which is worked out from both
sides' points of view. A view is mirrored if need be, so that its own king is on the right half.
A move changes at most four inputs, so a position's accumulator is its parent's with a few rows
added and taken away. The first two sums of a view go to the output as they are, one for a full
board and one for an empty one. They learn material long before the rest could.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from sparring.core.arrays import Array, Bytes, Floats, Ints
from sparring.core.bits import clear_lowest_bit, lowest_bit, popcount
from sparring.core.jit import allocating, fastmath, inline
from sparring.envs.games.chess.position import (
    BLACK,
    KING,
    SIDES,
    TURN,
    WHITE,
    piece_type_at,
    pieces,
)
from sparring.players.networks.nnue_layout import (
    FULL_BOARD,
    INPUTS,
    LINEAR,
    feature_weights,
    shapes,
)

SCALE = 200  # a score is the log-odds of winning times this, which makes it like centipawns
MOST = 20_000
BODY = "policies.0.body."  # the start of its weights' names

LEFT_HALF = 0x0F0F_0F0F_0F0F_0F0F  # files a to d
BITS = np.arange(256)[:, None] >> np.arange(8) & 1  # of each byte
# For each bit of a square's number, the squares in which it is 0.
LOWER_SQUARES = tuple(sum(1 << s for s in range(64) if not s >> bit & 1) for bit in range(6))


class NNUEWeights(NamedTuple):
    """The weights, laid out for accumulators that hold White's perspective and then Black's."""

    rows: Floats  # (buckets, INPUTS, 2 * width), with White's pieces first
    biases: Floats  # (2 * width,)
    outputs: Floats  # (side to move, 2 * width), and 0 for the linear sums
    tempo: float

    @classmethod
    def of(cls, weights: Mapping[str, Array], width: int) -> Self:
        """Lay out a snapshot's weights, or raise `RuntimeError` if they are not an NNUE's."""
        arrays = {name.removeprefix(BODY): np.asarray(w, np.float32) for name, w in weights.items()}
        for name, shape in shapes(width).items():
            if (
                name not in arrays
                or arrays[name].shape != shape
                or not np.isfinite(arrays[name]).all()
            ):
                raise RuntimeError(f"The weights {name} do not fit.")
        outputs = np.pad(arrays["outputs"], ((0, 0), (LINEAR, 0)))
        by_side = np.stack([outputs.ravel(), outputs[::-1].ravel()])
        white = feature_weights(arrays).reshape(2, 6, 8, 8, width)
        black = white[::-1, :, ::-1]
        ways = [(white[..., ::w, :], black[..., ::b, :]) for b in (1, -1) for w in (1, -1)]
        rows = np.stack([np.concatenate(views, axis=-1).reshape(INPUTS, -1) for views in ways])
        return cls(rows, np.tile(arrays["biases"], 2), by_side, float(arrays["tempo"]))


@inline
def _king_buckets(position: Ints) -> int:
    """Return a bit for each side whose king is on the left half."""
    white, black = (pieces(position, WHITE, KING), pieces(position, BLACK, KING))
    return int(white & LEFT_HALF != 0) + 2 * int(black & LEFT_HALF != 0)


@inline
def refresh(net: NNUEWeights, position: Ints, sums: Floats) -> None:
    """Compute the accumulator of a position from scratch."""
    rows = net.rows[_king_buckets(position)]
    for lane in range(len(sums)):
        sums[lane] = net.biases[lane]
    for side in range(2):
        _add_pieces(rows, position, side, position[SIDES + side], np.float32(1), sums)


@inline
def update(net: NNUEWeights, before: Ints, after: Ints, earlier: Floats, sums: Floats) -> None:
    """Update the accumulator incrementally, from the `earlier` one and the two boards."""
    buckets = _king_buckets(after)
    if buckets != _king_buckets(before):
        refresh(net, after, sums)
        return
    for lane in range(len(sums)):
        sums[lane] = earlier[lane]
    for side in range(2):
        old, new = before[SIDES + side], after[SIDES + side]
        _add_pieces(net.rows[buckets], before, side, old & ~new, np.float32(-1), sums)
        _add_pieces(net.rows[buckets], after, side, new & ~old, np.float32(1), sums)


@fastmath
def _add_pieces(
    rows: Floats, position: Ints, side: int, squares: int, sign: np.float32, sums: Floats
) -> None:
    while squares:
        square, squares = lowest_bit(squares), clear_lowest_bit(squares)
        row = rows[64 * (6 * side + piece_type_at(position, square)) + square]
        for lane in range(len(sums)):
            sums[lane] += sign * row[lane]


@fastmath
def evaluate(net: NNUEWeights, position: Ints, sums: Floats) -> int:
    """Return the static evaluation for the side to move, from the accumulator."""
    side, width, total = position[TURN], len(sums) // 2, np.float32(0)
    outputs = net.outputs[side]
    for lane in range(len(sums)):
        active = min(max(sums[lane], np.float32(0)), np.float32(1))
        total += active * active * outputs[lane]
    fullness = popcount(position[SIDES] | position[SIDES + 1]) / FULL_BOARD
    for_white = fullness * (sums[0] - sums[width]) + (1 - fullness) * (sums[1] - sums[width + 1])
    log_odds = total + net.tempo + (1 - 2 * side) * for_white
    return int(min(max(SCALE * log_odds, -MOST), MOST))


@allocating
def static_scores(net: NNUEWeights, states: Ints) -> Ints:
    """Return the static evaluation of each state, for its side to move."""
    scores, sums = np.empty(len(states), np.int64), np.empty(len(net.biases), np.float32)
    for row, state in enumerate(states):
        refresh(net, state, sums)
        scores[row] = evaluate(net, state, sums)
    return scores


@allocating
def packed_boards(states: Ints) -> Bytes:
    """Return each board from its mover's side, as one bitboard for each piece: (n, 12, ranks)."""
    packed = np.empty((len(states), 12, 8), np.uint8)
    for row, state in enumerate(states):
        flip = 7 if state[TURN] == BLACK else 0
        for piece in range(12):
            board = pieces(state, piece // 6 ^ state[TURN], piece % 6)
            for rank in range(8):
                packed[row, piece, rank ^ flip] = board >> 8 * rank & 0xFF
    return packed


@allocating
def packed_views(boards: Bytes) -> Bytes:
    """Return both perspectives' inputs, the mover's first, as packed bits: (n, 2, 12, ranks)."""
    views = np.empty((len(boards), 2, 12, 8), np.uint8)
    bitboards, view_bitboards = boards.view(np.int64), views.view(np.int64)
    for row in range(len(boards)):
        for view in range(2):
            is_left = bitboards[row, 6 * view + KING, 0] & LEFT_HALF != 0
            for piece in range(12):
                squares = bitboards[row, (piece + 6 * view) % 12, 0]
                squares = _swap_bits(squares, 3, 6) if view else squares
                view_bitboards[row, view, piece, 0] = (
                    _swap_bits(squares, 0, 3) if is_left else squares
                )
    return views


@inline
def _swap_bits(squares: int, first: int, end: int) -> int:
    """Invert these bits of every square's number: 0 to 3 mirror the files, and 3 to 6 the ranks."""
    for bit in range(first, end):
        lower, distance = LOWER_SQUARES[bit], 1 << bit
        squares = squares >> distance & lower | (squares & lower) << distance
    return squares
