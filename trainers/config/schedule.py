"""Hyperparameters that may change over a run.

A schedule is a number, or `{share of the run: value, ...}`, or RLlib's `[[step, value], ...]`.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator

Schedule = float | dict[float, float] | list[tuple[float, float]]


class Elapsed(NamedTuple):
    """How far training has come, by both of the measures that a schedule can use."""

    share: float = 0.0
    """The share of the run's budget that is spent, from 0 to 1."""
    steps: int = 0


def between(least: float, most: float) -> BeforeValidator:
    """Return a validator for a schedule whose values lie in this range."""

    def read(schedule: Any) -> Schedule:
        by_share, by_step = isinstance(schedule, Mapping), isinstance(schedule, list | tuple)
        pairs = schedule.items() if by_share else schedule if by_step else [(0, schedule)]
        try:
            points = {float(str(when)): float(str(value)) for when, value in pairs}
        except (TypeError, ValueError):
            points = {}
        if not points or not all(0 <= when <= (math.inf if by_step else 1) for when in points):
            raise ValueError(
                "Give a number, or values at shares of the run, with a space after each colon, "
                "as in {0: 0.1, 1: 0}, or at steps, as in [[0, 0.1], [50000, 0]]"
            )
        if not all(least <= value <= most and math.isfinite(value) for value in points.values()):
            upper = f"at most {most:g}" if math.isfinite(most) else "finite"
            raise ValueError(f"It must be at least {least:g}, and {upper}")
        ordered = sorted(points.items())
        return dict(ordered) if by_share else ordered if by_step else points[0]

    return BeforeValidator(read)


def value_at(schedule: Schedule, elapsed: Elapsed) -> float:
    """Return the value by linear interpolation. Beyond the ends it is constant."""
    if isinstance(schedule, dict):
        return float(np.interp(elapsed.share, list(schedule), list(schedule.values())))
    if isinstance(schedule, list):
        steps, values = zip(*schedule, strict=True)
        return float(np.interp(elapsed.steps, steps, values))
    return schedule
