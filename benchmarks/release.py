"""Benchmark of this checkout against release 0.1, in speed and sample efficiency.

`python -m benchmarks.release [speed|learning] [CONFIG ...]` installs the release from git. For
speed, both sides are in the middle of a run, and take short turns, so that other load hits both.
Both read the release's config, and torch has one thread. Snapshots are saved as the config says,
but hardly any is rated.
"""

import contextlib
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np

COMMIT = "4748994"
CHECKOUT = Path(__file__).resolve().parents[1]
SPEED_CONFIGS = (
    *("forest", "betting", "betting-league", "chess", "2048-ppo", "tetris-ppo"),
    *("betting-dqn", "2048-dqn", "forest-alphazero", "betting-search", "chess-alphazero"),
    *("tetris", "2048", "chess-nnue"),
)
WARM_TURNS, TURNS, TARGET = 2, 25, 0.95
LEARNING = {
    "forest": (4_000_000, "optimal_move_rate"),
    "betting": (6_000_000, "exploitability"),
    "tetris-ppo": (10_000_000, "mean_score"),
    "forest-alphazero": (300_000, "optimal_move_rate"),
    "tetris": (2_000_000, "mean_score"),
}
SEEDS, SCORED_GAMES = 3, 1_000
LITTLE_RATING = {"rating.games": 2, "rating.anchors": ["random"], "rating.time_share": 0.001}

IN_TURNS = """
import json, sys, time
from sparring.trainers import train

began, steps = 0.0, 0

def on_progress(progress):
    global began, steps
    if (seconds := time.perf_counter() - began) >= 0.25:
        print(progress.steps - steps, seconds, flush=True)
        if not sys.stdin.readline():
            sys.exit()
        began, steps = time.perf_counter(), progress.steps

train(sys.argv[1], json.loads(sys.argv[2]), on_progress=on_progress)
"""
TO_THE_END = """
import json, sys
from sparring.trainers import train

result = train(sys.argv[1], json.loads(sys.argv[2]))
print(json.dumps(result.measures | {"mean_score": result.mean_score}))
"""


def installed_release() -> Path:
    """Return a folder with the release's package, which runs on this environment's libraries."""
    if not (target := CHECKOUT / "build/releases" / COMMIT).exists():
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=CHECKOUT)
        with tempfile.TemporaryDirectory() as source:
            with tarfile.open(fileobj=io.BytesIO(archive)) as tree:
                tree.extractall(source, filter="data")
            options = "--quiet", "--no-deps", "--no-build-isolation", "--target", target
            subprocess.check_call([sys.executable, "-m", "pip", "install", *options, source])
    return target


@contextlib.contextmanager
def both_sides(code: str, config: str, overrides: dict[str, Any]) -> Iterator[list[Any]]:
    """Yield a process of the release and one of this checkout, each in a new folder."""
    path = installed_release() / f"sparring/configs/{config}.yaml"
    command = [sys.executable, "-c", code, str(path), json.dumps(LITTLE_RATING | overrides)]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        processes = []
        for changes in ({"PYTHONPATH": str(installed_release())}, {}):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            env = os.environ | {"OMP_NUM_THREADS": "1", "SPARRING_HOME": folder} | changes
            process = subprocess.Popen(command, cwd=folder, env=env, **pipes)
            processes.append(stack.enter_context(process))
        yield processes


def take_turn(process: Any) -> list[float]:
    """Let the process train, and return its steps and seconds."""
    print(file=process.stdin, flush=True)
    return [float(word) for word in process.stdout.readline().split()]


def speed(config: str) -> None:
    with both_sides(IN_TURNS, config, {"time": None, "steps": 10**12}) as processes:
        for process in processes:
            process.stdout.readline()  # it has started
        turns = [[take_turn(process) for process in processes] for _ in range(WARM_TURNS + TURNS)]
    then, now = (steps / seconds for steps, seconds in np.sum(turns[WARM_TURNS:], axis=0))
    ratio = now / then
    by_turn = median(ours[0] / ours[1] * old[1] / old[0] for old, ours in turns[WARM_TURNS:])
    status = "met" if ratio >= TARGET else "MISSED"
    print(f"  {config:<20}{then:>12,.0f}{now:>12,.0f}{ratio:>8.2f}{by_turn:>8.2f}  {status}")


def learning(config: str) -> None:
    (steps, metric), by_seed = LEARNING[config], []
    overrides = {"time": None, "steps": steps, "workers": 0}
    if metric == "mean_score":  # which comes from the last snapshot's rated games
        overrides["rating.games"] = SCORED_GAMES
    for seed in range(SEEDS):
        with both_sides(TO_THE_END, config, overrides | {"seed": seed}) as both:
            by_seed.append([json.loads(process.stdout.read())[metric] for process in both])
    print(f"{config}: {metric} after {steps:,} steps, by seed")
    for name, values in zip(("0.1", "now"), zip(*by_seed, strict=True), strict=True):
        print(f"  {name:<6}", *(f"{value:8.4f}" for value in values), f"  mean {fmean(values):.4f}")


def main() -> None:
    part, *configs = sys.argv[1:] or [None]
    if part in (None, "speed"):
        print(
            f"Steps a second in 0.1 and now, their ratio (target {TARGET}), and its median by turn"
        )
        for config in configs or SPEED_CONFIGS:
            speed(config)
    if part in (None, "learning"):
        for config in configs or LEARNING:
            learning(config)


if __name__ == "__main__":
    main()
