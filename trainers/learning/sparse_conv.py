"""A `conv` network whose convolutions are sums of rows, compiled, for training on the CPU.

A one-hot board is mostly zeros. Each other input adds one row of weights to each patch that covers
it, which spares the dense product and the copies of the patches. `benchmarks/stand_ins.py` measures
the gain, and a test holds the two forms equal.
"""

import functools
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from sparring.core.arrays import Array, Floats, Ints
from sparring.core.intrinsics import add_scaled
from sparring.core.jit import fastmath
from sparring.players.networks.bodies import Conv
from sparring.players.networks.network import Network

MAX_DENSITY = 0.2  # the share of inputs other than 0, beyond which the dense product is quicker
ZERO = np.float32(0)


class Connections(NamedTuple):
    """For each input in turn, the patches that cover it, and the row of weights that each uses."""

    starts: Array  # (inputs + 1,): where each input's connections begin
    patches: Array
    rows: Array
    scale: Floats  # (inputs,)

    @classmethod
    def of(cls, body: Conv, scale: Tensor) -> Self:
        """Find them by cutting up a board whose inputs are their own indices."""
        triples, first_patch, first_row = [], 0, 0
        for cut in body.patches(torch.arange(scale.numel())):
            inputs = cut.flatten(0, 2).numpy()
            patches, rows = np.indices(inputs.shape).reshape(2, -1)
            triples.append([inputs.ravel(), first_patch + patches, first_row + rows])
            first_patch, first_row = first_patch + inputs.shape[0], first_row + inputs.shape[1]
        table = np.hstack(triples).astype(np.uint32)
        inputs, patches, rows = np.ascontiguousarray(table[:, table[0].argsort(kind="stable")])
        starts = np.searchsorted(inputs, np.arange(scale.numel() + 1)).astype(np.uint32)
        return cls(starts, patches, rows, scale.flatten().numpy())


class SparseConvNetwork(Network):
    """A `conv` network with one policy. It has the same weights and outputs as a `Network`."""

    @functools.cached_property
    def _connections(self) -> Connections:
        policy: Any = self.policies[0]
        return Connections.of(policy.body, policy.scale)

    def outputs(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        if not observations.is_cpu or observations.is_floating_point():
            return super().outputs(observations, actions)
        inputs = observations.flatten(1).contiguous().numpy()
        connections = self._connections
        is_sparse = np.count_nonzero(inputs) <= MAX_DENSITY * inputs.size
        if not is_sparse or inputs.shape[1] != len(connections.scale):
            return super().outputs(observations, actions)
        policy: Any = self.policies[0]
        layers = policy.body.filters
        rows = torch.cat([layer.weight.T for layer in layers])
        counts = zip(layers, policy.body.patch_counts, strict=True)
        biases = torch.cat([layer.bias.expand(count, -1) for layer, count in counts])
        features = _SumOfRows.apply(inputs, connections, rows, biases)  # type: ignore[no-untyped-call]
        with policy.autocast():
            logits, values = policy.body.dense.forward(features, actions)
        return logits.float(), values.float()


class _SumOfRows(torch.autograd.Function):
    """The convolutions and their ReLU, from (n, inputs) to (n, patches * channels)."""

    @staticmethod
    def forward(context: Any, inputs: Array, connections: Connections, *weights: Tensor) -> Tensor:
        rows, biases = (each.contiguous().numpy(force=True) for each in weights)
        features = np.empty((len(inputs), *biases.shape), np.float32)
        _forward(inputs, connections, rows, biases, features, _scratch(inputs))
        context.saved = inputs, connections, features, rows.shape
        return torch.from_numpy(features.reshape(len(inputs), biases.size))

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        inputs, connections, features, shape = context.saved
        rows, biases = np.zeros(shape, np.float32), np.zeros(features.shape[1:], np.float32)
        given, active = upstream[0].contiguous().numpy().reshape(features.shape), biases.copy()
        _backward(inputs, connections, features, given, rows, biases, active, _scratch(inputs))
        return None, None, torch.from_numpy(rows), torch.from_numpy(biases)


def _scratch(inputs: Array) -> Array:
    return np.empty(inputs.shape[1], np.uint32)


@fastmath
def _forward(
    inputs: Array, links: Connections, rows: Floats, biases: Floats, features: Floats, found: Ints
) -> None:
    for board in range(len(inputs)):
        sums = features[board]
        for patch in range(len(sums)):
            for channel in range(sums.shape[1]):
                sums[patch, channel] = biases[patch, channel]
        for index in found[: _find_nonzero(inputs[board], found)]:
            value = np.float32(inputs[board, index]) * links.scale[index]
            for link in range(links.starts[index], links.starts[index + 1]):
                add_scaled(value, rows[links.rows[link]], sums[links.patches[link]])
        for patch in range(len(sums)):
            for channel in range(sums.shape[1]):
                sums[patch, channel] = max(sums[patch, channel], ZERO)


@fastmath
def _backward(
    inputs: Array,
    links: Connections,
    features: Floats,
    upstream: Floats,
    row_gradients: Floats,
    bias_gradients: Floats,
    active: Floats,
    found: Ints,
) -> None:
    """Add to the weights' gradients. `active` takes one board's, where its ReLU lets them pass."""
    for board in range(len(inputs)):
        for patch in range(len(active)):
            for channel in range(active.shape[1]):
                gradient = upstream[board, patch, channel]
                active[patch, channel] = gradient if features[board, patch, channel] > 0 else ZERO
            add_scaled(np.float32(1), active[patch], bias_gradients[patch])
        for index in found[: _find_nonzero(inputs[board], found)]:
            value = np.float32(inputs[board, index]) * links.scale[index]
            for link in range(links.starts[index], links.starts[index + 1]):
                add_scaled(value, active[links.patches[link]], row_gradients[links.rows[link]])


@fastmath
def _find_nonzero(values: Array, found: Ints) -> int:
    """List the indices of the values other than 0, without a branch, and return their number."""
    count = 0
    for index in range(len(values)):
        found[count] = index
        count += values[index] != 0
    return count
