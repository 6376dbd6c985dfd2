"""The network as the search runs it.

It has an input for each piece on each square, and one hidden layer, which is worked out from both
sides' points of view. A view is mirrored if need be, so that its own king is on the right half.
A move changes at most four inputs, so a position's sums are its parent's with a few rows added and
taken away. The first two sums of a view go to the output as they are, one for a full board and one
for an empty one. They learn material long before the rest could.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from sparring.envs.arrays import Array, Bytes, Floats, Ints
from sparring.envs.bits import count_bits, lowest_bit, without_lowest
from sparring.envs.chess.position import BLACK, KING, SIDES, TURN, WHITE, kind_at, pieces
from sparring.envs.compiled import allocating, merged, summing

INPUTS = 2 * 6 * 64  # own pieces and then the other side's, by kind and square
LINEAR, FULL_BOARD = 2, 32
SCALE = 200  # a score is the log-odds of winning times this, which makes it like centipawns
MOST = 20_000
BODY = "policies.0.body."  # the start of its weights' names

LEFT_HALF = 0x0F0F_0F0F_0F0F_0F0F  # files a to d
BITS = np.arange(256)[:, None] >> np.arange(8) & 1  # of each byte
MIRRORED = (BITS @ (128 >> np.arange(8))).astype(np.uint8)


def shapes(width: int) -> dict[str, tuple[int, ...]]:
    return {
        "squares": (12, 8, 8, width),
        "twins": (12, 8, 4, width),  # a square and its mirror image
        "ranks": (12, 8, 1, width),
        "files": (12, 1, 8, width),
        "kinds": (12, 1, 1, width),
        "biases": (width,),
        "outputs": (2, width - LINEAR),
        "tempo": (),
    }


def rows_of(weights: Mapping[str, Any]) -> Any:
    """(INPUTS, width), of arrays or tensors. What squares share is learned from all of them."""
    lines = weights["kinds"] + weights["ranks"] + weights["files"]
    twins = weights["twins"][:, :, [0, 1, 2, 3, 3, 2, 1, 0]]
    return (lines + twins + weights["squares"]).reshape(INPUTS, -1)


class Evaluator(NamedTuple):
    """Sums hold White's view, and then Black's."""

    rows: Floats  # (wings, INPUTS, 2 * width), with White's pieces first
    biases: Floats  # (2 * width,)
    outputs: Floats  # (side to move, 2 * width), and 0 for the linear sums
    tempo: float

    @classmethod
    def of(cls, weights: Mapping[str, Array], width: int) -> Self:
        """Raises `RuntimeError`, as torch does, if the weights are not those of such a network."""
        own = {name.removeprefix(BODY): np.asarray(w, np.float32) for name, w in weights.items()}
        for name, shape in shapes(width).items():
            if name not in own or own[name].shape != shape or not np.isfinite(own[name]).all():
                raise RuntimeError(f"The weights {name} do not fit.")
        outputs = np.pad(own["outputs"], ((0, 0), (LINEAR, 0)))
        by_side = np.stack([outputs.ravel(), outputs[::-1].ravel()])
        white = rows_of(own).reshape(2, 6, 8, 8, width)
        black = white[::-1, :, ::-1]
        ways = [(white[..., ::w, :], black[..., ::b, :]) for b in (1, -1) for w in (1, -1)]
        rows = np.stack([np.concatenate(views, axis=-1).reshape(INPUTS, -1) for views in ways])
        return cls(rows, np.tile(own["biases"], 2), by_side, float(own["tempo"]))


@merged
def _wings(position: Ints) -> int:
    """A bit for each side whose king is on the left half."""
    white, black = (pieces(position, WHITE, KING), pieces(position, BLACK, KING))
    return int(white & LEFT_HALF != 0) + 2 * int(black & LEFT_HALF != 0)


@merged
def refresh(net: Evaluator, position: Ints, sums: Floats) -> None:
    rows = net.rows[_wings(position)]
    for lane in range(len(sums)):
        sums[lane] = net.biases[lane]
    for side in range(2):
        _add_pieces(rows, position, side, position[SIDES + side], np.float32(1), sums)


@merged
def update(net: Evaluator, before: Ints, after: Ints, earlier: Floats, sums: Floats) -> None:
    """The sums `after` a move, from the `earlier` ones. The boards show what the move was."""
    wings = _wings(after)
    if wings != _wings(before):
        refresh(net, after, sums)
        return
    for lane in range(len(sums)):
        sums[lane] = earlier[lane]
    for side in range(2):
        old, new = before[SIDES + side], after[SIDES + side]
        _add_pieces(net.rows[wings], before, side, old & ~new, np.float32(-1), sums)
        _add_pieces(net.rows[wings], after, side, new & ~old, np.float32(1), sums)


@summing
def _add_pieces(
    rows: Floats, position: Ints, side: int, squares: int, sign: np.float32, sums: Floats
) -> None:
    while squares:
        square, squares = lowest_bit(squares), without_lowest(squares)
        row = rows[64 * (6 * side + kind_at(position, square)) + square]
        for lane in range(len(sums)):
            sums[lane] += sign * row[lane]


@summing
def evaluate(net: Evaluator, position: Ints, sums: Floats) -> int:
    """For the side to move."""
    side, width, total = position[TURN], len(sums) // 2, np.float32(0)
    outputs = net.outputs[side]
    for lane in range(len(sums)):
        active = min(max(sums[lane], np.float32(0)), np.float32(1))
        total += active * active * outputs[lane]
    fullness = count_bits(position[SIDES] | position[SIDES + 1]) / FULL_BOARD
    for_white = fullness * (sums[0] - sums[width]) + (1 - fullness) * (sums[1] - sums[width + 1])
    log_odds = total + net.tempo + (1 - 2 * side) * for_white
    return int(min(max(SCALE * log_odds, -MOST), MOST))


@allocating
def packed_boards(states: Ints) -> Bytes:
    """Each as its mover sees it, at a bit for a piece on a square: (n, 12, ranks)."""
    packed = np.empty((len(states), 12, 8), np.uint8)
    for row, state in enumerate(states):
        flip = 7 if state[TURN] == BLACK else 0
        for piece in range(12):
            board = pieces(state, piece // 6 ^ state[TURN], piece % 6)
            for rank in range(8):
                packed[row, piece, rank ^ flip] = board >> 8 * rank & 0xFF
    return packed


def packed_views(boards: Bytes) -> Bytes:
    """The inputs of the mover's view and the other's, at a bit each: (n, 2, 12, ranks)."""
    views = np.stack([boards, np.roll(boards, 6, axis=1)[:, :, ::-1]], axis=1)
    left = (views[:, :, KING] & LEFT_HALF % 256).any(axis=-1)
    views[left] = MIRRORED[views[left]]
    return views
