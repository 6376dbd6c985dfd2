"""Adam (Kingma and Ba, 2015) with clipped gradients, as one call of torch's fused kernel.

`torch.optim.Adam` reaches the same kernel, but for a small network it spends four times as long on
the way. It also imports torch's compiler, which adds seconds to the start of every run.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import torch
from torch import Tensor

from sparring.envs.arrays import Array

STATE = ("exp_avg", "exp_avg_sq", "step")


class Adam:
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.parameters = list(parameters)
        self._states = [
            (torch.zeros_like(own), torch.zeros_like(own), torch.zeros((), device=own.device))
            for own in self.parameters
        ]

    def forget_gradients(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self, rate: float, max_norm: float) -> None:
        """Parameters without a gradient stay as they are."""
        rows = [
            (parameter, gradient, *state)
            for parameter, state in zip(self.parameters, self._states, strict=True)
            if (gradient := parameter.grad) is not None
        ]
        parameters, gradients, means, squares, steps = zip(*rows, strict=True)
        length = torch.stack(torch._foreach_norm(gradients)).norm()
        torch._foreach_add_(steps, torch.ones((), device=length.device), alpha=1)
        torch._fused_adam_(
            *(parameters, gradients, means, squares, (), steps),
            lr=rate,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
            # The kernel divides by this as it goes, so clipping takes no pass of its own.
            grad_scale=(length / max_norm).clamp_(min=1),
        )

    def state(self) -> dict[str, Array]:
        return {key: tensor.cpu().numpy() for key, tensor in self._named().items()}

    def load(self, state: Mapping[str, Array]) -> None:
        """The reverse of `state`. Whatever it lacks starts afresh."""
        for key, tensor in self._named().items():
            tensor.copy_(torch.tensor(state.get(key, np.zeros(()))))

    def _named(self) -> dict[str, Tensor]:
        return {
            f"{index}.{name}": tensor
            for index, state in enumerate(self._states)
            for name, tensor in zip(STATE, state, strict=True)
        }
