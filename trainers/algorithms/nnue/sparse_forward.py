"""The NNUE's forward and backward pass on packed boards, compiled, for a learner on the CPU.

At most 32 of its 768 inputs are set, so summing their rows spares nearly all of the dense product,
which would limit how many workers one driver can learn from. On one machine it gains nothing,
since searching takes the time. A test holds the two forms equal.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from sparring.core.arrays import Floats, Ints
from sparring.core.bits import clear_lowest_bit, lowest_bit, popcount
from sparring.core.jit import fastmath
from sparring.players.networks.nnue import NNUE
from sparring.players.networks.nnue_layout import FULL_BOARD, LINEAR, feature_weights

SQUARES = 64
ZERO, ONE = np.float32(0), np.float32(1)


def sparse_values(body: NNUE, views: Tensor) -> Tensor:
    """Return the values that `body` gives for these packed inputs, (n, 2, 12, ranks)."""
    weights = feature_weights(dict(body.named_parameters())), body.biases, body.outputs
    values: Tensor = _SparsePass.apply(views.numpy().view(np.int64)[..., 0], *weights)  # type: ignore[no-untyped-call]
    return values + body.tempo


class _SparsePass(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, bitboards: Ints, *weights: Tensor) -> Tensor:
        rows, biases, outputs = context.weights = [each.numpy(force=True) for each in weights]
        sums = torch.empty(len(bitboards), 2, len(biases)).numpy()  # aligned to cache lines
        values = torch.zeros(len(bitboards))
        _forward(bitboards, rows, biases, outputs, sums, values.numpy())
        context.saved = bitboards, outputs, sums
        return values

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [torch.zeros(each.shape) for each in context.weights]
        arrays = (each.numpy() for each in (upstream[0].contiguous(), *gradients))
        _backward(*context.saved, *arrays)
        return None, *gradients


@fastmath
def _forward(
    bitboards: Ints, rows: Floats, biases: Floats, outputs: Floats, sums: Floats, values: Floats
) -> None:
    """Write the hidden layer's sums, (n, 2, width), and add what those give to `values`."""
    for board in range(len(bitboards)):
        fullness = _fullness(bitboards[board, 0])
        for view in range(2):
            lanes, hidden = sums[board, view], ZERO
            for lane in range(len(lanes)):
                lanes[lane] = biases[lane]
            for piece, squares in enumerate(bitboards[board, view]):
                while squares:
                    _add(rows[SQUARES * piece + lowest_bit(squares)], lanes)
                    squares = clear_lowest_bit(squares)
            units, weights = lanes[LINEAR:], outputs[view]
            for unit in range(len(units)):
                active = min(max(units[unit], ZERO), ONE)
                hidden += active * active * weights[unit]
            linear = fullness * lanes[0] + (1 - fullness) * lanes[1]
            values[board] += hidden + (1 - 2 * view) * linear


@fastmath
def _backward(
    bitboards: Ints,
    outputs: Floats,
    sums: Floats,
    upstream: Floats,
    row_gradients: Floats,
    bias_gradients: Floats,
    output_gradients: Floats,
) -> None:
    """Add to the weights' gradients. `sums` are overwritten with their own on the way."""
    for board in range(len(bitboards)):
        fullness, gradient = _fullness(bitboards[board, 0]), upstream[board]
        for view in range(2):
            lanes, signed = sums[board, view], (1 - 2 * view) * gradient
            lanes[0], lanes[1] = fullness * signed, (1 - fullness) * signed
            units, weights, weight_gradients = lanes[LINEAR:], outputs[view], output_gradients[view]
            for unit in range(len(units)):
                active = min(max(units[unit], ZERO), ONE)
                weight_gradients[unit] += gradient * active * active
                slope = active + active if active < ONE else ZERO
                units[unit] = gradient * slope * weights[unit]
            _add(lanes, bias_gradients)
            for piece, squares in enumerate(bitboards[board, view]):
                while squares:
                    _add(lanes, row_gradients[SQUARES * piece + lowest_bit(squares)])
                    squares = clear_lowest_bit(squares)


@fastmath
def _fullness(bitboards: Ints) -> float:
    count = 0
    for squares in bitboards:
        count += popcount(squares)
    return count / FULL_BOARD


@fastmath
def _add(source: Floats, target: Floats) -> None:
    for lane in range(len(target)):
        target[lane] += source[lane]
