"""Settings that may change over a run: a number, or `{share of the run: value, ...}`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BeforeValidator

Schedule = float | dict[float, float]


def between(least: float, most: float) -> BeforeValidator:
    """Reads a schedule whose values lie in this range."""

    def read(value: Any) -> Schedule:
        points = value if isinstance(value, Mapping) else {0: value}
        try:
            numbers = {float(str(share)): float(str(level)) for share, level in points.items()}
        except ValueError:
            numbers = {}
        if not numbers or not all(0 <= share <= 1 for share in numbers):
            raise ValueError(
                "Give a number, or values at shares of the run, with a space after each colon, "
                "as in {0: 0.1, 1: 0}"
            )
        if not all(least <= level <= most and math.isfinite(level) for level in numbers.values()):
            upper = f"at most {most:g}" if math.isfinite(most) else "finite"
            raise ValueError(f"It must be at least {least:g}, and {upper}")
        return dict(sorted(numbers.items())) if points is value else numbers[0]

    return BeforeValidator(read)


def value_at(schedule: Schedule, progress: float) -> float:
    """On the straight line between the two nearest points, and level beyond the ends."""
    if not isinstance(schedule, dict):
        return schedule
    return float(np.interp(progress, list(schedule), list(schedule.values())))
