"""Adam (Kingma and Ba, 2015) with clipped gradients, as one call of torch's fused kernel.

`torch.optim.Adam` reaches the same kernel, but for a small network it spends four times as long on
the way. It also imports torch's compiler, which adds seconds to the start of every run.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import torch
from torch import Tensor

from sparring.core.arrays import Array
from sparring.trainers.learning.optimizer import Optimizer

STATE = ("exp_avg", "exp_avg_sq", "step")


class Adam(Optimizer):
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        super().__init__(parameters)
        self._states = [
            (torch.zeros_like(each), torch.zeros_like(each), torch.zeros((), device=each.device))
            for each in self.parameters
        ]

    @torch.no_grad()
    def step(self, lr: float, max_norm: float | None) -> None:
        rows = [
            (parameter, gradient, *state)
            for parameter, state in zip(self.parameters, self._states, strict=True)
            if (gradient := parameter.grad) is not None
        ]
        parameters, gradients, means, squares, steps = zip(*rows, strict=True)
        norm = torch.stack(torch._foreach_norm(gradients)).norm()
        torch._foreach_add_(steps, torch.ones((), device=norm.device), alpha=1)
        # The moments of a weight that gets no gradient decay into denormals, which are slow.
        torch.set_flush_denormal(True)
        torch._fused_adam_(
            *(parameters, gradients, means, squares, (), steps),
            lr=lr,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
            # The kernel divides by this as it goes, so clipping takes no pass of its own.
            grad_scale=(norm / max_norm).clamp_(min=1) if max_norm else None,
        )
        torch.set_flush_denormal(False)

    def set_state(self, state: Mapping[str, Array]) -> None:
        for key, tensor in self._named().items():
            tensor.copy_(torch.tensor(state.get(key, np.zeros(()))))

    def _named(self) -> dict[str, Tensor]:
        return {
            f"{index}.{name}": tensor
            for index, state in enumerate(self._states)
            for name, tensor in zip(STATE, state, strict=True)
        }
