"""The network of `players/nnue/`, as torch learns it. `evaluation.py` there explains it."""

import torch
from torch import Tensor, nn

from sparring.players.nnue.evaluation import FULL_BOARD, LINEAR, rows_of, shapes

SPREADS = {"squares": 0.03, "kinds": 0.03, "outputs": 0.05}  # of the first weights. The rest are 0
FIRST_BIAS = 0.3  # within the range in which a unit responds


class NNUE(nn.Module):
    """It reads two views, the mover's first. Its value is in log-odds, and it judges no action."""

    biases: Tensor
    outputs: Tensor
    squares: Tensor
    tempo: Tensor
    twins: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        for name, shape in shapes(width).items():
            first = torch.randn(shape) * SPREADS.get(name, 0.0) + FIRST_BIAS * (name == "biases")
            self.register_parameter(name, nn.Parameter(first))

    @torch.no_grad()
    def shrink(self, share: float) -> None:
        """Only what single squares have of their own, which the fewest games bear on."""
        self.squares.mul_(1 - share)
        self.twins.mul_(1 - share)

    def forward(self, inputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        sums = inputs @ rows_of(dict(self.named_parameters())) + self.biases
        full, empty = (sums[:, 0, :LINEAR] - sums[:, 1, :LINEAR]).T
        hidden = (sums[:, :, LINEAR:].clamp(0, 1).square() * self.outputs).sum(dim=(1, 2))
        values = empty.lerp(full, inputs[:, 0].sum(dim=1) / FULL_BOARD) + hidden + self.tempo
        return inputs[:, 0, :0], values
