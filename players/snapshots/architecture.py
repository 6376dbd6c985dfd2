"""The description of a network, which configs and snapshots share. It needs no torch."""

from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from sparring.core.errors import unknown_name
from sparring.core.options import Options
from sparring.core.user_code.loading import absolute_spec, is_file_spec

KINDS = ("mlp", "conv", "residual", "tuples", "nnue")
Size = Annotated[int, Field(ge=1, le=16)]
Features = Annotated[tuple[Annotated[int, Field(ge=0)], ...], Field(min_length=1, max_length=12)]


class Architecture(Options):
    kind: str = "mlp"
    """`mlp`, `conv`, `residual`, `tuples`, `nnue`, or your own `file.py:Class`."""
    hidden: tuple[Annotated[int, Field(ge=1, le=8192)], ...] = Field(
        default=(256, 256), min_length=1, max_length=16
    )
    """The width of each dense layer."""
    one_hot: bool = False
    """`mlp`: give a small whole number one more input for each value that it can take."""
    channels: int = Field(default=32, ge=1, le=1024)
    """`conv` and `residual`: the width of each convolution."""
    kernels: tuple[tuple[Size, Size], ...] = Field(default=((2, 2),), min_length=1, max_length=8)
    """`conv`: the height and width of each convolution. They all read the board, side by side."""
    blocks: int = Field(default=2, ge=0, le=40)
    """`residual`: the number of blocks, each of two 3x3 convolutions."""
    tuples: tuple[Features, ...] = Field(default=(), max_length=64)
    """`tuples`: the features of an afterstate that each table is looked up by."""

    @field_validator("kind")
    @classmethod
    def _known_kind(cls, kind: str) -> str:
        if is_file_spec(kind):
            return absolute_spec(kind)
        if kind not in KINDS:
            raise unknown_name("network", kind, [*KINDS, "file.py:Class"])
        return kind

    @model_validator(mode="after")
    def _nnue_has_one_layer(self) -> Self:
        if self.kind == "nnue" and (len(self.hidden) > 1 or self.hidden[0] < 8):
            raise ValueError("nnue has one hidden layer of 8 or more, as in hidden: [64]")
        return self

    @property
    def is_users(self) -> bool:
        return self.kind not in KINDS

    @property
    def is_tables(self) -> bool:
        return self.kind == "tuples"
