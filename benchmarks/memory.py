"""The driver's memory over a `forest` run of ten times the usual length. It should be flat."""

import tempfile

import psutil

from sparring.trainers import Progress, train

MINUTES = 10


def main() -> None:
    megabytes: dict[int, float] = {}

    def note(progress: Progress) -> None:
        megabytes[min(int(progress.done * MINUTES), MINUTES - 1) + 1] = (
            psutil.Process().memory_info().rss / 1e6
        )

    with tempfile.TemporaryDirectory() as home:
        result = train("forest", time=f"{MINUTES}m", home=home, on_progress=note)
    print(f"Resident MB at the end of each minute, over {result.steps:,} steps")
    print(" ", *(f"{size:,.0f}" for size in megabytes.values()), "\n")


if __name__ == "__main__":
    main()
