"""The description of a network, which configs and snapshots share. It needs no torch."""

from typing import Annotated, Literal

from pydantic import Field

from sparring.envs.options import Options


class Architecture(Options):
    kind: Literal["mlp"] = "mlp"
    """A multi-layer perceptron with ReLU, shared by the policy and the value."""
    hidden: tuple[Annotated[int, Field(ge=1, le=8192)], ...] = Field(
        default=(256, 256), min_length=1, max_length=16
    )
    """The width of each hidden layer."""
