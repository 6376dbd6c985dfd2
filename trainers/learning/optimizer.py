"""What a learner needs of an optimizer: steps at a given rate, and a state of named arrays."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping

from torch import Tensor

from sparring.core.arrays import Array


class Optimizer(ABC):
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.parameters = list(parameters)

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    @abstractmethod
    def step(self, lr: float, max_norm: float | None) -> None:
        """Take a step, with the gradient clipped to `max_norm`. Parameters without one stay."""

    def get_state(self) -> dict[str, Array]:
        return {key: tensor.cpu().numpy() for key, tensor in self._named().items()}

    @abstractmethod
    def set_state(self, state: Mapping[str, Array]) -> None:
        """Load what `get_state` returned. Whatever it lacks starts afresh."""

    @abstractmethod
    def _named(self) -> dict[str, Tensor]:
        """Return the tensors of the state, by the names under which checkpoints store them."""
