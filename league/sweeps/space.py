"""The values that a sweep tries for one setting. The kinds are named as in Ray Tune."""

import json
import math
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from sparring.core.options import Options

LISTS = ("grid", "choice")
RANGES = ("uniform", "loguniform", "randint", "lograndint")
DIGITS = 3  # that are kept of a random number, so that a config stays readable


class Domain(Options):
    kind: Literal["grid", "choice", "uniform", "loguniform", "randint", "lograndint"]
    values: list[Any] = Field(max_length=1_000)
    """The values of a list, or the two ends of a range. Whole numbers stay below the upper."""

    @model_validator(mode="after")
    def _has_values(self) -> Self:
        if self.is_list:
            if len({json.dumps(value) for value in self.values}) != max(len(self.values), 2):
                raise ValueError(f"{self.kind} takes two or more values, all different")
            return self
        types, noun = ((int,), "whole numbers") if self.is_whole else ((int, float), "numbers")
        if len(self.values) != 2 or any(type(value) not in types for value in self.values):
            raise ValueError(f"{self.kind} takes two {noun}, the lower first")
        if not -1e18 < self.values[0] < self.values[1] < 1e18:
            raise ValueError(f"{self.kind} takes two finite {noun}, the lower first")
        if self.is_log and self.values[0] <= 0:
            raise ValueError(f"{self.kind} takes numbers above 0")
        return self

    def __str__(self) -> str:
        return f"{self.kind}({', '.join(map(written, self.values))})"

    @property
    def is_list(self) -> bool:
        return self.kind in LISTS

    @property
    def is_whole(self) -> bool:
        return self.kind.endswith("randint")

    @property
    def is_log(self) -> bool:
        return self.kind.startswith("log")

    @property
    def is_ordered(self) -> bool:
        """Whether the values are numbers."""
        return all(type(value) in (int, float) for value in self.values)

    def sample(self, rng: np.random.Generator) -> Any:
        if self.is_list:
            return self.values[rng.integers(len(self.values))]
        low, high = self.values
        if self.is_log:
            return self.nearest(math.exp(rng.uniform(math.log(low), math.log(high))))
        return self.nearest(rng.uniform(low, high))

    def nearest(self, number: float) -> float:
        """Return the value of a range that stands for this number, which may lie outside it."""
        low, high = self.values
        if self.is_whole:
            return int(min(max(math.floor(number), low), high - 1))
        scale = min(high - low, abs(number)) if self.is_log else high - low
        rounded = round(number, DIGITS - 1 - math.floor(math.log10(scale)))
        return float(min(max(rounded, low), high))


def written(value: Any) -> str:
    """Return a setting's value as an override has it."""
    return value if isinstance(value, str) else json.dumps(value)
