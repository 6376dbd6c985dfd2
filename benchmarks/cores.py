"""Benchmark of asynchronous training on two cores, against synchronous training on one.

Both train for the same steps from three seeds, with the default number of workers. Then all the
final snapshots meet in one tournament, which shows whether a step teaches as much either way.
"""

import json
import os
import subprocess
import sys
import tempfile
from statistics import fmean, median

from sparring.league import tournament

SEEDS, TARGET = (0, 1, 2), 1.8
RUNS = {"chess-nnue": (200_000, 40), "chess-alphazero": (60_000, 100)}
"""The steps of each config, and the games of each pair in its tournament."""
MODES = {"synchronous": 1, "asynchronous": 2}
"""The cores of each mode."""


def speed(config: str, mode: str, seed: int, home: str) -> float:
    """Train in a process that is held to the mode's cores, and return its steps a second."""
    cores = sorted(os.sched_getaffinity(0))[: MODES[mode]]
    settings = f"steps={RUNS[config][0]}", f"synchronous={mode == 'synchronous'}"
    options = "--seed", str(seed), "--run-id", f"{mode}-{seed}", "--home", home, "--json"
    output = subprocess.check_output(
        [sys.executable, "-P", "-m", "sparring", "train", config, *settings, *options],
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    return float(json.loads(output)["steps_per_second"])


def compare_modes(config: str, home: str) -> None:
    speeds = [{mode: speed(config, mode, seed, home) for mode in MODES} for seed in SEEDS]
    ratios = [each["asynchronous"] / each["synchronous"] for each in speeds]
    print(f"{config}, {RUNS[config][0]:,} steps: steps a second on one core, and on two")
    for each, ratio in zip(speeds, ratios, strict=True):
        print(f"  {each['synchronous']:>8,.0f}{each['asynchronous']:>8,.0f}{ratio:>8.2f}")
    verdict = "met" if median(ratios) >= TARGET else "MISSED"
    print(f"  median ratio {median(ratios):.2f}, target {TARGET}: {verdict}", flush=True)

    players = {mode: [f"{mode}-{seed}" for seed in SEEDS] for mode in MODES}
    field = [*players["synchronous"], *players["asynchronous"], "random"]
    result = tournament("chess", field, games=RUNS[config][1], home=home)
    ratings = {player.name: player for player in result.players}
    for mode, names in players.items():
        rows = [ratings[name] for name in names]
        elos = ", ".join(f"{row.elo:,.0f} ({row.low:,.0f} to {row.high:,.0f})" for row in rows)
        print(f"  Elo, {mode}: mean {fmean(row.elo for row in rows):,.0f} of {elos}")
    print()


def main() -> None:
    for config in sys.argv[1:] or RUNS:
        with tempfile.TemporaryDirectory() as home:
            compare_modes(config, home)


if __name__ == "__main__":
    main()
