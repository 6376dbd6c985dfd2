"""The NNUE as a torch module, for training. `players/engines/nnue/` explains and plays it."""

import torch
from torch import Tensor, nn

from sparring.players.networks.nnue_layout import FULL_BOARD, LINEAR, feature_weights, shapes

INITIAL_STD = {"squares": 0.03, "kinds": 0.03, "outputs": 0.05}  # the other weights start at 0
INITIAL_BIAS = 0.3  # within the range in which a unit responds


class NNUE(nn.Module):
    """An NNUE that maps the board from both sides, the mover's first, to a value in log-odds."""

    biases: Tensor
    outputs: Tensor
    squares: Tensor
    tempo: Tensor
    twins: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        for name, shape in shapes(width).items():
            initial = torch.randn(shape) * INITIAL_STD.get(name, 0.0) + INITIAL_BIAS * (
                name == "biases"
            )
            self.register_parameter(name, nn.Parameter(initial))

    @torch.no_grad()
    def decay_weights(self, share: float) -> None:
        """Shrink by that share the weights of single squares, which the fewest games bear on."""
        self.squares.mul_(1 - share)
        self.twins.mul_(1 - share)

    def forward(self, inputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        sums = inputs @ feature_weights(dict(self.named_parameters())) + self.biases
        full, empty = (sums[:, 0, :LINEAR] - sums[:, 1, :LINEAR]).T
        hidden = (sums[:, :, LINEAR:].clamp(0, 1).square() * self.outputs).sum(dim=(1, 2))
        values = empty.lerp(full, inputs[:, 0].sum(dim=1) / FULL_BOARD) + hidden + self.tempo
        return inputs[:, 0, :0], values
