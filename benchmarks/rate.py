"""Benchmark of `sparring rate` on a million games between a thousand players, start to exit.

The pairs are drawn at random, so most have met, which is the worst case for the fit. The PGN has
the seven standard tags and ten moves a game.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.timing import within
from sparring.league.ratings.scale import expected_score

PLAYERS, GAMES = 1_000, 1_000_000
TARGET_SECONDS, TARGET_MB = 10, 1_000
FORMS = {
    "games.csv": ("round,white,black,result\n", "{0},player {1},player {2},{3}\n"),
    "games.pgn": (
        "",
        '[Event "?"]\n[Site "?"]\n[Date "2026.01.01"]\n[Round "{0}"]\n[White "player {1}"]\n'
        '[Black "player {2}"]\n[Result "{3}"]\n\n'
        "1. e4 e5 2. Nf3 Nc6 3. Bb5 a6 4. Ba4 Nf6 5. O-O Be7 {3}\n\n",
    ),
}


def main() -> None:
    random = np.random.default_rng(0)
    truth, white = random.normal(0, 200, PLAYERS), random.integers(PLAYERS, size=GAMES)
    black = (white + random.integers(1, PLAYERS, size=GAMES)) % PLAYERS
    points = random.binomial(2, expected_score(truth[white] - truth[black]))
    with tempfile.TemporaryDirectory() as folder:
        for name, (header, form) in FORMS.items():
            with (path := Path(folder, name)).open("w") as file:
                file.write(header)
                for number, (one, other, score) in enumerate(
                    zip(white, black, points, strict=True)
                ):
                    file.write(form.format(number, one, other, ("0-1", "1/2-1/2", "1-0")[score]))
            seconds, megabytes, players = timed(path)
            elos = {int(player["name"].split()[1]): player for player in players}
            covered = [
                elos[n]["low"] <= t <= elos[n]["high"] for n, t in enumerate(truth - truth.mean())
            ]
            print(f"{name}: {np.mean(covered):.1%} of the intervals cover the truth")
            status = "met" if megabytes < TARGET_MB else "MISSED"
            print(f"  {megabytes:,.0f} MB at the peak, target under {TARGET_MB:,}: {status}")
            within("  time", seconds, TARGET_SECONDS)


def timed(path: Path) -> tuple[float, float, list[dict]]:
    """Rate the file in a new process, and return its seconds, its peak MB and the standings."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "sparring", "rate", str(path), "--json"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    with process.stdout as output:
        players = json.load(output)["players"]
    _, process.returncode, usage = os.wait4(process.pid, 0)
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6, players


if __name__ == "__main__":
    main()
