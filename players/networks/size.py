"""The size of a network, worked out from its description so that nothing is allocated."""

import itertools
import math
from typing import TYPE_CHECKING, NamedTuple

import torch

from sparring.players.networks.bodies import MOST_LEVELS, PAIR_WIDTH
from sparring.players.networks.network import Network
from sparring.players.networks.nnue_layout import INPUTS, shapes
from sparring.players.networks.spaces import Spaces, policy_spaces

if TYPE_CHECKING:
    from sparring.envs.game import Game
    from sparring.players.snapshots.architecture import Architecture


class NetworkSize(NamedTuple):
    parameters: int
    layers: list[int]
    """The number of activations in each layer, for one observation."""


def network_size(
    game: "Game", architecture: "Architecture", afterstates: bool = False
) -> NetworkSize:
    """Return the size of `Network.for_game(game, architecture, afterstates)`.

    A user's own network has to be built to count its parameters, and its layers are unknown.
    """
    policies = policy_spaces(game, architecture, afterstates)
    if architecture.kind not in _SIZES:
        with torch.random.fork_rng(devices=[]):
            parameters = Network(policies, architecture).parameters()
        return NetworkSize(sum(parameter.numel() for parameter in parameters), [])
    sizes = [_SIZES[architecture.kind](spaces, architecture) for spaces in policies]
    layers = min((size.layers for size in sizes), key=sum)  # a step goes through one seat's network
    return NetworkSize(sum(size.parameters for size in sizes), layers)


def _dense(inputs: int, architecture: "Architecture", action_count: int) -> NetworkSize:
    widths = [inputs, *architecture.hidden, action_count + 1]
    return NetworkSize(sum((a + 1) * b for a, b in itertools.pairwise(widths)), widths)


def _mlp(spaces: Spaces, architecture: "Architecture") -> NetworkSize:
    inputs = math.prod(spaces.shape)
    if architecture.one_hot and spaces.is_integer:
        spans = spaces.observation_space.high.astype(float) - spaces.observation_space.low
        inputs += int((spans + 1)[(spans > 1) & (spans < MOST_LEVELS)].sum())
    return _dense(inputs, architecture, spaces.action_count)


def _conv(spaces: Spaces, architecture: "Architecture") -> NetworkSize:
    height, width, planes = spaces.board_shape("conv")
    kernels, channels = architecture.kernels, architecture.channels
    filters = sum((rows * columns * planes + 1) * channels for rows, columns in kernels)
    patches = sum(max(height - r + 1, 0) * max(width - c + 1, 0) for r, c in kernels)
    dense = _dense(patches * channels, architecture, spaces.action_count)
    return NetworkSize(filters + dense.parameters, dense.layers)


def _residual(spaces: Spaces, architecture: "Architecture") -> NetworkSize:
    height, width, planes = spaces.board_shape("residual")
    channels, convolutions = architecture.channels, 2 * architecture.blocks
    features = height * width * channels
    tower = (9 * planes + 1) * channels + features + convolutions * (9 * channels + 1) * channels
    if spaces.action_cells is None:
        dense = _dense(features, architecture, spaces.action_count)
        return NetworkSize(tower + dense.parameters, [features] * convolutions + dense.layers)
    dense = _dense(channels, architecture, 0)
    logits = 2 * (channels + 1) * PAIR_WIDTH + spaces.action_count
    layers = [features] * (convolutions + 1) + dense.layers
    return NetworkSize(tower + logits + dense.parameters, layers)


def _nnue(_: Spaces, architecture: "Architecture") -> NetworkSize:
    (width,) = architecture.hidden
    return NetworkSize(sum(map(math.prod, shapes(width).values())), [2 * INPUTS, 2 * width])


_SIZES = {"mlp": _mlp, "conv": _conv, "residual": _residual, "nnue": _nnue}
