"""SOAP (Vyas et al., 2024), which is Adam in the eigenbasis of each layer's gradients.

The steps are `pytorch_optimizer`'s. It is given one matrix for each layer, with the bias as a last
column: alone, a bias would get Adam's plain steps, whose noise undoes much of the gain.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import pytorch_optimizer
import torch
from torch import Tensor, nn

from sparring.core.arrays import Array
from sparring.trainers.learning.optimizer import Optimizer

PREFIX = "soap."  # so that a run which changes its optimizer does not load the other's moments
STEP = f"{PREFIX}step"
BETAS = 0.9, 0.99
BASIS_STEPS = 20  # between updates of the eigenbases
WARMUP_STEPS = 300  # over which the rate rises, while the eigenbases are still poor
MAX_WIDTH = 512  # a wider side of a layer keeps Adam's basis, since its own costs the cube of that


class SOAP(Optimizer):
    def __init__(self, module: nn.Module) -> None:
        super().__init__(module.parameters())
        layers = defaultdict(list)
        for name, parameter in module.named_parameters():
            if parameter.requires_grad and parameter.numel():  # a head for no actions is empty
                layers[re.sub(r"(weight|bias)$", "", name), parameter.shape[:1]].append(parameter)
        self._layers = list(layers.values())
        self._changes = [torch.zeros_like(_as_matrix(layer)) for layer in self._layers]
        self.set_state({})

    @torch.no_grad()
    def step(self, lr: float, max_norm: float | None) -> None:
        for layer, change in zip(self._layers, self._changes, strict=True):
            gradients = [each.grad for each in layer if each.grad is not None]
            change.zero_().grad = _as_matrix(gradients) if len(gradients) == len(layer) else None
        if max_norm:
            nn.utils.clip_grad_norm_(self._changes, max_norm)
        self._group["lr"] = lr * min(self._group["step"] / WARMUP_STEPS, 1)
        torch.set_flush_denormal(True)  # as in Adam, unused weights' moments decay into them
        self._soap.step()
        torch.set_flush_denormal(False)
        for layer, change in zip(self._layers, self._changes, strict=True):
            widths = [parameter.numel() // len(change) for parameter in layer]
            for parameter, columns in zip(layer, change.split(widths, dim=1), strict=True):
                parameter.add_(columns.reshape_as(parameter))

    def set_state(self, state: Mapping[str, Array]) -> None:
        self._soap = pytorch_optimizer.SOAP(
            self._changes,
            betas=BETAS,
            weight_decay=0.0,
            precondition_frequency=BASIS_STEPS,
            max_precondition_dim=MAX_WIDTH,
        )
        (self._group,) = self._soap.param_groups
        for change in self._changes:  # the library makes a state only where there is a gradient
            change.grad = torch.zeros_like(change)
        self._soap.init_group(self._group)
        for key, tensor in self._named().items():
            if key in state:
                tensor.copy_(torch.tensor(state[key]))
        self._group["step"] = int(state.get(STEP, 0))

    def _named(self) -> dict[str, Tensor]:
        named = {STEP: torch.tensor(self._group["step"])}
        for index, change in enumerate(self._changes):
            state, prefix = self._soap.state[change], f"{PREFIX}{index}."
            named |= {prefix + name: state[name] for name in ("exp_avg", "exp_avg_sq")}
            for side, (covariance, basis) in enumerate(zip(state["GG"], state["Q"], strict=True)):
                if len(basis):
                    named[f"{prefix}covariance.{side}"] = covariance
                    named[f"{prefix}basis.{side}"] = basis
        return named


def _as_matrix(tensors: Sequence[Tensor]) -> Tensor:
    """Return a layer's tensors side by side, with a row for each of its outputs."""
    return torch.cat([torch.atleast_1d(each).unsqueeze(1).flatten(1) for each in tensors], dim=1)
