"""A plot of a run's Elo against its training time: `python -m benchmarks.curve RUN`."""

import sys

import numpy as np

from sparring.infra.tracking.client import client_for
from sparring.league.ratings.config import RatingConfig
from sparring.league.ratings.scale import EloFit
from sparring.league.report.charts import Curve, minutes_axes
from sparring.league.store.database import Store
from sparring.players.snapshots.runs import find_home
from sparring.trainers.run.checkpoint import Checkpoint


def main(run: str) -> None:
    with Store.find(run, home := find_home()) as store:
        names = [entrant.name for entrant in store.players()]
        snapshots, tally = store.snapshots(), store.tally()
    # Every snapshot beats `random`, so that is a poor anchor. The last snapshot is a better one.
    fit = EloFit.of(names, tally, RatingConfig({snapshots[max(snapshots)].name: 0.0}))
    elos = fit.strengths()
    rated = {step: elos[entry.name] for step, entry in snapshots.items() if entry.name in elos}
    run_id = str(Checkpoint.read(store.folder).mlflow_run_id)
    history = client_for(home).get_metric_history(run_id, "train/steps_per_second")
    steps, speeds = np.array(sorted((point.step, point.value) for point in history)).T
    seconds = np.cumsum(np.diff(steps, prepend=0) / speeds)
    minutes = np.interp(list(rated), [0, *steps], [0, *seconds]) / 60
    for minute, (elo, low, high) in zip(minutes, rated.values(), strict=True):
        print(f"{minute:5.1f} min  Elo {elo:5.0f}, from {low:.0f} to {high:.0f}")
    curve = Curve(minutes.tolist(), *zip(*rated.values(), strict=True))
    axes = minutes_axes((8, 3.2), "Elo, with the last snapshot at 0", curve)
    axes.figure.savefig(store.folder / "curve.png", dpi=110)
    print(store.folder / "curve.png")


if __name__ == "__main__":
    main(sys.argv[1])
