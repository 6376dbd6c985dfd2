"""The convolutions as sums of rows, against torch's."""

import numpy as np
import pytest
import torch

from sparring.players.networks.network import Network
from sparring.players.networks.spaces import Bounds, Spaces
from sparring.players.snapshots.architecture import Architecture
from sparring.trainers.learning import sparse_conv
from sparring.trainers.learning.sparse_conv import SparseConvNetwork


@pytest.mark.parametrize(
    ("shape", "planes_first", "kernels", "channels", "dtype"),
    [
        ((4, 4, 16), None, ((1, 4), (4, 1)), 48, np.uint8),
        ((6, 7, 2), None, ((3, 3), (2, 4)), 21, np.int8),
        ((5, 3), None, ((2, 2),), 3, np.int64),
        ((60,), (3, 4, 5), ((2, 3),), 16, np.uint8),
    ],
)
def test_outputs_and_gradients_are_torchs(
    shape, planes_first, kernels, channels, dtype, monkeypatch
):
    high, rng = np.full(shape, 5, dtype), np.random.default_rng(0)
    spaces = [Spaces(Bounds(0 * high, high), 3, None, planes_first)]
    architecture = Architecture(kind="conv", kernels=kernels, channels=channels, hidden=(8,))
    dense, sparse = Network(spaces, architecture), SparseConvNetwork(spaces, architecture)
    sparse.load_state_dict(dense.state_dict())
    boards = rng.integers(-5 * (dtype != np.uint8), 6, (9, *shape)) * (
        rng.random((9, *shape)) < 0.1
    )
    inputs = torch.tensor(boards.astype(dtype)), torch.tensor([[2, 0, -1]] * 9)

    def results(network):
        logits, values = network(*inputs)
        (logits[:, 0] * values.exp()).sum().backward()
        return logits, values, *(parameter.grad for parameter in network.parameters())

    expected = results(dense)
    monkeypatch.setattr(sparse_conv.Conv, "forward", None)  # so that it cannot fall back on torch
    for ours, theirs in zip(results(sparse), expected, strict=True):
        torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-4)
