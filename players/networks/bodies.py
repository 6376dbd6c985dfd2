"""The network architectures: an MLP, a convolutional one, a residual tower, and a user's own.

Each takes scaled observations, (n, *shape), and the actions of interest, (n, k). It returns their
logits, (n, k), and the values, (n,). A board has the shape (height, width, planes). The names of
parameters are stored in snapshots.
"""

import contextlib
import itertools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from sparring.core.errors import InputError
from sparring.core.user_code.loading import load_object, wrap_user_errors
from sparring.players.networks.nnue import NNUE
from sparring.players.networks.spaces import Spaces

if TYPE_CHECKING:
    from sparring.players.snapshots.architecture import Architecture

MOST_LEVELS = 64  # an input with more is never made one-hot
PAIR_WIDTH = 16  # of the embeddings by which a move's two cells are matched


def _in_float32(features: Tensor) -> contextlib.AbstractContextManager[object]:
    """Turn autocast off, since bfloat16 is too coarse for the gaps between actions' logits."""
    device = "cuda" if features.is_cuda else "cpu"
    if torch.is_autocast_enabled(device):
        return torch.autocast(device, enabled=False)
    return contextlib.nullcontext()  # which costs a small network far less


def _as_boards(observations: Tensor, board: tuple[int, int, int], planes_first: bool) -> Tensor:
    """Return the observations as (n, height, width, planes)."""
    if planes_first:
        return observations.view(-1, board[2], *board[:2]).movedim(1, 3)
    return observations.view(-1, *board)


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
        with _in_float32(features):
            outputs = self.heads(features.float())
        return outputs.gather(1, actions), outputs[:, -1]


class MLP(nn.Module):
    """Dense layers on the flat observation, with optional one-hot copies of small integers."""

    sources: Tensor
    levels: Tensor

    def __init__(self, spaces: Spaces, architecture: "Architecture") -> None:
        super().__init__()
        space, flags = spaces.observation_space, []
        if architecture.one_hot and spaces.is_integer:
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
        scaled = levels * torch.tensor(spaces.scale).flatten()[sources]
        self.register_buffer("levels", scaled, persistent=False)
        inputs = math.prod(spaces.shape) + len(flags)
        self.dense = Dense(inputs, architecture.hidden, spaces.action_count)

    def forward(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        features = observations.flatten(1)
        if len(self.sources):
            flags = features.gather(1, self.sources.expand(features.shape[0], -1)).eq_(self.levels)
            features = torch.cat([features, flags], dim=1)
        return self.dense.forward(features, actions)


class Conv(nn.Module):
    """One layer of convolutions without padding, under dense layers."""

    def __init__(self, spaces: Spaces, architecture: "Architecture") -> None:
        super().__init__()
        self.board = height, width, planes = spaces.board_shape("conv")
        self.planes_first = bool(spaces.planes_first)
        self.kernels, channels = architecture.kernels, architecture.channels
        if any(rows > height or columns > width for rows, columns in self.kernels):
            raise InputError(f"network.kernels must fit the board, which is {height}x{width}.")
        self.filters = nn.ModuleList(
            nn.Linear(rows * columns * planes, channels) for rows, columns in self.kernels
        )
        patches = sum((height - rows + 1) * (width - columns + 1) for rows, columns in self.kernels)
        self.dense = Dense(patches * channels, architecture.hidden, spaces.action_count)

    def forward(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        boards, maps = _as_boards(observations, self.board, self.planes_first), []
        # On a small board, one product with all the patches is twice as quick as `conv2d`.
        for (rows, columns), layer in zip(self.kernels, self.filters, strict=True):
            patches = boards.unfold(1, rows, 1).unfold(2, columns, 1).movedim(3, -1)
            maps.append(layer(patches.flatten(3)).flatten(1))
        return self.dense.forward(torch.cat(maps, dim=1).relu_(), actions)


class Residual(nn.Module):
    """A tower of residual blocks (He et al., 2016) that keeps the shape of the board.

    Where the game says which cells an action joins, a logit is the product of a vector from each.
    What is learned about a target, such as that a queen stands there, then serves every move to it.
    """

    pairs: Tensor

    def __init__(self, spaces: Spaces, architecture: "Architecture") -> None:
        super().__init__()
        self.board = height, width, planes = spaces.board_shape("residual")
        self.planes_first = bool(spaces.planes_first)
        channels, cells = architecture.channels, height * width
        self.stem = nn.Conv2d(planes, channels, 3, padding=1)
        # A position embedding. Snapshots store it under this name.
        self.places = nn.Parameter(torch.zeros(height, width, channels))
        self.blocks = nn.ModuleList(_block(channels) for _ in range(architecture.blocks))
        self.by_cells = spaces.action_cells is not None
        if spaces.action_cells is None:
            self.dense = Dense(cells * channels, architecture.hidden, spaces.action_count)
            return
        pairs = torch.tensor(spaces.action_cells @ [cells, 1])
        self.register_buffer("pairs", pairs, persistent=False)
        self.sources, self.targets = (nn.Linear(channels, PAIR_WIDTH) for _ in range(2))
        self.biases = nn.Parameter(torch.zeros(spaces.action_count))
        self.dense = Dense(channels, architecture.hidden, 0)

    def forward(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        features = self.stem(_as_boards(observations, self.board, self.planes_first).movedim(3, 1))
        features = (features + self.places.movedim(2, 0)).relu_()
        for block in self.blocks:
            features = (features + block(features)).relu_()
        cells = features.movedim(1, 3).flatten(1, 2)
        if not self.by_cells:
            return self.dense.forward(cells.flatten(1), actions)
        with _in_float32(features):
            products = self.sources(cells) @ self.targets(cells).mT
        logits = products.flatten(1).gather(1, self.pairs[actions])
        biases = self.biases.index_select(0, actions.flatten()).view_as(logits)
        # Between a mean, in which one piece is faint, and a sum, which is too large.
        _, values = self.dense(cells.sum(dim=1) / cells.shape[1] ** 0.5, actions[:, :0])
        return logits + biases, values


def _block(channels: int) -> nn.Module:
    first, second = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))
    return nn.Sequential(first, nn.ReLU(inplace=True), second)


class CustomBody(nn.Module):
    """A user's `Class(observation_space, action_count)`, which has a logit for every action."""

    def __init__(self, spaces: Spaces, architecture: "Architecture") -> None:
        super().__init__()
        self.kind, self.action_count = architecture.kind, spaces.action_count
        with wrap_user_errors(f"The network {self.kind}"):
            # The user's module. Snapshots store its weights under this name.
            self.own = load_object(self.kind)(spaces.observation_space, spaces.action_count)
        if not (isinstance(self.own, nn.Module) and list(self.own.parameters())):
            raise InputError(f"The network {self.kind} must be a torch Module with parameters.")

    def forward(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        with wrap_user_errors(f"The network {self.kind}"):
            outputs = self.own(observations)
        shape = observations.shape[0], self.action_count
        match outputs:
            case Tensor(shape=found) as logits, Tensor() as values if (
                found == shape and values.numel() == shape[0]
            ):
                return logits.gather(1, actions), values.flatten()
        raise InputError(
            f"The network {self.kind} must return logits, (n, {shape[1]}), and values, (n,)."
        )


BODIES: dict[str, Callable[[Spaces, "Architecture"], nn.Module]] = {
    "mlp": MLP,
    "conv": Conv,
    "residual": Residual,
    "nnue": lambda _, architecture: NNUE(architecture.hidden[0]),
}
