"""Benchmark of a run's memory, which should stay flat over ten minutes.

The run is asynchronous, and its runners could play many times as fast as its learner learns.
"""

import contextlib
import tempfile

import psutil

from sparring.trainers import Progress, train

MINUTES = 10
CONFIG, SETTINGS = "betting-dqn", {"workers": 2, "dqn.reuse": 16}


def megabytes(processes: list[psutil.Process]) -> float:
    """Return the processes' proportional set size, in which a shared page counts once."""
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6


def main() -> None:
    sizes: dict[int, tuple[float, float]] = {}
    driver = psutil.Process()

    def note(progress: Progress) -> None:
        if (minute := int(progress.done * MINUTES)) and minute not in sizes:
            sizes[minute] = megabytes([driver]), megabytes(driver.children(recursive=True))

    with tempfile.TemporaryDirectory() as home:
        result = train(CONFIG, SETTINGS, time=f"{MINUTES}m", home=home, on_progress=note)
    print(f"{CONFIG}: MB at the end of each minute, over {result.steps:,} steps")
    for name, row in zip(("the driver", "Ray"), zip(*sizes.values(), strict=True), strict=True):
        print(f"  {name:<12}", *(f"{size:>6,.0f}" for size in row))
    print(f"  {result.bottleneck}\n")


if __name__ == "__main__":
    main()
