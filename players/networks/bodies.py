"""The kinds of network.

Each takes scaled observations, (n, *shape), and the actions to judge, (n, k). It returns their
logits, (n, k), and the values, (n,). A board has the shape (height, width, planes).
"""

import contextlib
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from sparring.envs.arrays import Floats, Ints
from sparring.envs.errors import InputError
from sparring.envs.user_code import blaming, load_object
from sparring.players.architecture import Architecture
from sparring.players.networks.nnue import NNUE

MOST_LEVELS = 64  # an input with more is never made one-hot
PAIR_WIDTH = 16  # of the vectors that a move's two cells are matched by


class Task(NamedTuple):
    space: Box
    """Of the observations, before they are scaled."""
    action_count: int
    action_cells: Ints | None = None

    @property
    def scale(self) -> Floats:
        """What brings each bounded input between -1 and 1."""
        reach = np.maximum(np.abs(self.space.low * 1.0), np.abs(self.space.high * 1.0))
        # Many environments give some large number for "no bound".
        loose = 2**30 if np.issubdtype(self.space.dtype, np.integer) else 10_000
        return 1 / np.where((reach > 1) & (reach < loose), reach, 1).astype(np.float32)

    def board(self, kind: str) -> tuple[int, int, int]:
        if len(self.space.shape) not in (2, 3):
            raise InputError(
                f"A {kind} network needs a board, and this game's observation has the shape "
                f"{self.space.shape}. Set network.kind=mlp."
            )
        height, width, planes, *_ = *self.space.shape, 1
        return height, width, planes


def _precisely() -> contextlib.AbstractContextManager[object]:
    """For the heads: bfloat16 is too coarse for the small gaps between actions."""
    if torch.is_autocast_enabled("cpu"):
        return torch.autocast("cpu", enabled=False)
    return contextlib.nullcontext()  # which costs a small network far less


class Dense(nn.Module):
    """Hidden layers, and the two heads on the last of them."""

    def __init__(self, inputs: int, hidden: tuple[int, ...], action_count: int) -> None:
        super().__init__()
        widths = [inputs, *hidden]
        layers = list(itertools.starmap(nn.Linear, itertools.pairwise(widths)))
        self.layers = nn.ModuleList(layers)
        self.heads = nn.Linear(widths[-1], action_count + 1)  # the value comes last
        for layer in layers:  # under torch's smaller default, fine detail is learned late
            nn.init.kaiming_normal_(layer.weight)
        with torch.no_grad():  # start close to uniform play
            self.heads.weight[:-1] *= 0.01
            self.heads.bias.zero_()

    def forward(self, features: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        for layer in self.layers:
            features = layer(features).relu_()
        with _precisely():
            outputs = self.heads(features.float())
        return outputs.gather(1, actions), outputs[:, -1]


class MLP(nn.Module):
    sources: Tensor
    levels: Tensor

    def __init__(self, task: Task, architecture: Architecture) -> None:
        super().__init__()
        space, flags = task.space, []
        if architecture.one_hot and space.dtype is not None and space.dtype.kind in "iu":
            bounds = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
            flags = [
                (index, level)
                for index, (low, high) in enumerate(bounds)
                if 1 < high - low < MOST_LEVELS
                for level in range(low, high + 1)
            ]
        sources, levels = torch.tensor(flags).long().view(-1, 2).T
        self.register_buffer("sources", sources, persistent=False)
        # Scaled by the very product that scales an observation, so the two compare equal.
        scaled = levels * torch.tensor(task.scale).flatten()[sources]
        self.register_buffer("levels", scaled, persistent=False)
        inputs = math.prod(space.shape) + len(flags)
        self.dense = Dense(inputs, architecture.hidden, task.action_count)

    def forward(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        features = observations.flatten(1)
        if len(self.sources):
            flags = features.gather(1, self.sources.expand(len(features), -1)).eq_(self.levels)
            features = torch.cat([features, flags], dim=1)
        return self.dense.forward(features, actions)


class Conv(nn.Module):
    """One layer of convolutions without padding, under dense layers."""

    def __init__(self, task: Task, architecture: Architecture) -> None:
        super().__init__()
        self.board = height, width, planes = task.board("conv")
        self.kernels, channels = architecture.kernels, architecture.channels
        if any(rows > height or columns > width for rows, columns in self.kernels):
            raise InputError(f"network.kernels must fit the board, which is {height}x{width}.")
        self.filters = nn.ModuleList(
            nn.Linear(rows * columns * planes, channels) for rows, columns in self.kernels
        )
        places = sum((height - rows + 1) * (width - columns + 1) for rows, columns in self.kernels)
        self.dense = Dense(places * channels, architecture.hidden, task.action_count)

    def forward(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        boards, found = observations.view(-1, *self.board), []
        # On a small board, one product with all the patches is twice as quick as `conv2d`.
        for (rows, columns), layer in zip(self.kernels, self.filters, strict=True):
            patches = boards.unfold(1, rows, 1).unfold(2, columns, 1).movedim(3, -1)
            found.append(layer(patches.flatten(3)).flatten(1))
        return self.dense.forward(torch.cat(found, dim=1).relu_(), actions)


class Residual(nn.Module):
    """A tower of residual blocks (He et al., 2016) that keeps the shape of the board.

    Where the game says which cells an action joins, a logit is the product of a vector from each.
    What is learned about a target, such as that a queen stands there, then serves every move to it.
    """

    pairs: Tensor

    def __init__(self, task: Task, architecture: Architecture) -> None:
        super().__init__()
        self.board = height, width, planes = task.board("residual")
        channels, cells = architecture.channels, height * width
        self.stem = nn.Conv2d(planes, channels, 3, padding=1)
        self.places = nn.Parameter(torch.zeros(height, width, channels))  # tells the cells apart
        self.blocks = nn.ModuleList(_block(channels) for _ in range(architecture.blocks))
        self.by_cells = task.action_cells is not None
        if task.action_cells is None:
            self.dense = Dense(cells * channels, architecture.hidden, task.action_count)
            return
        pairs = torch.tensor(task.action_cells @ [cells, 1])
        self.register_buffer("pairs", pairs, persistent=False)
        self.sources, self.targets = (nn.Linear(channels, PAIR_WIDTH) for _ in range(2))
        self.biases = nn.Parameter(torch.zeros(task.action_count))
        self.dense = Dense(channels, architecture.hidden, 0)

    def forward(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        features = self.stem(observations.view(-1, *self.board).movedim(3, 1))
        features = (features + self.places.movedim(2, 0)).relu_()
        for block in self.blocks:
            features = (features + block(features)).relu_()
        cells = features.movedim(1, 3).flatten(1, 2)
        if not self.by_cells:
            return self.dense.forward(cells.flatten(1), actions)
        with _precisely():
            products = self.sources(cells) @ self.targets(cells).mT
        logits = products.flatten(1).gather(1, self.pairs[actions])
        biases = self.biases.index_select(0, actions.flatten()).view_as(logits)
        # Between a mean, in which one piece is faint, and a sum, which is too large.
        _, values = self.dense(cells.sum(dim=1) / cells.shape[1] ** 0.5, actions[:, :0])
        return logits + biases, values


def _block(channels: int) -> nn.Module:
    first, second = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))
    return nn.Sequential(first, nn.ReLU(inplace=True), second)


class Users(nn.Module):
    """A user's `Class(observation_space, action_count)`, which judges every action."""

    def __init__(self, task: Task, architecture: Architecture) -> None:
        super().__init__()
        self.kind, self.action_count = architecture.kind, task.action_count
        with blaming(f"The network {self.kind}"):
            self.own = load_object(self.kind)(task.space, task.action_count)
        if not (isinstance(self.own, nn.Module) and list(self.own.parameters())):
            raise InputError(f"The network {self.kind} must be a torch Module with parameters.")

    def forward(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        with blaming(f"The network {self.kind}"):
            outputs = self.own(observations)
        shape = len(observations), self.action_count
        match outputs:
            case Tensor(shape=found) as logits, Tensor() as values if (
                found == shape and values.numel() == len(logits)
            ):
                return logits.gather(1, actions), values.flatten()
        raise InputError(
            f"The network {self.kind} must return logits, (n, {shape[1]}), and values, (n,)."
        )


BODIES: dict[str, Callable[[Task, Architecture], nn.Module]] = {
    "mlp": MLP,
    "conv": Conv,
    "residual": Residual,
    "nnue": lambda _, own: NNUE(own.hidden[0]),
}
