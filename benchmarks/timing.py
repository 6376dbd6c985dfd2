"""Helpers that time several implementations in turn, and print the comparison."""

import os
import time
from collections.abc import Callable, Mapping
from statistics import median

Work = Callable[[], float]
"""A function that does some work, and returns its amount, such as a number of steps."""


def pin_to_one_core() -> None:
    """Hold this process, and the threads and programs that it starts from now on, to one core."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    else:
        print("This system cannot pin a process to a core, so a peer may use several.\n")


def rates(contenders: Mapping[str, Work], seconds: float, rounds: int = 3) -> dict[str, float]:
    """Return each contender's median rate. They take turns, so that other load slows all alike."""
    for work in contenders.values():
        work()  # compiling and warming up are not timed
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            units, began = 0.0, time.perf_counter()
            while (elapsed := time.perf_counter() - began) < seconds:
                units += work()
            samples[name].append(units / elapsed)
    return {name: median(values) for name, values in samples.items()}


def fastest(candidates: Mapping[str, Work], seconds: float = 0.5) -> dict[str, Work]:
    """Return the fastest of the candidates, as a mapping with one entry."""
    measured = rates(candidates, seconds, rounds=1)
    best = max(measured, key=measured.__getitem__)
    return {best: candidates[best]}


def compare(title: str, measured: Mapping[str, float], ours: str, target: float) -> None:
    """Print the rates, and the ratio of `ours` to the best of the others."""
    _list(title, measured)
    ratio = measured[ours] / max(rate for name, rate in measured.items() if name != ours)
    print(f"  ratio {ratio:.2f}, target {target:g}: {'met' if ratio >= target else 'MISSED'}\n")


def reach(title: str, measured: Mapping[str, float], ours: str, target: float) -> None:
    """Print the rates, and whether that of `ours` is at least `target`."""
    _list(title, measured)
    print(f"  target {target:,}: {'met' if measured[ours] >= target else 'MISSED'}\n")


def within(title: str, seconds: float, target: float) -> None:
    """Print a time, and whether it is under `target` seconds."""
    print(f"{title}: {seconds:.2f} s")
    print(f"  target under {target:g} s: {'met' if seconds < target else 'MISSED'}\n")


def _list(title: str, measured: Mapping[str, float]) -> None:
    print(title)
    for name, rate in measured.items():
        print(f"  {name:<52}{rate:>14,.0f}")
