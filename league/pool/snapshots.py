"""A run's pool of snapshots: their files, and the index through which players find them."""

import functools
from pathlib import Path

import numpy as np

from sparring.envs.game import Game
from sparring.league.matches.scheduler import Scheduler
from sparring.league.pool.rater import SnapshotRater
from sparring.league.pool.rating_games import RatingJob, RatingResult, RatingSettings
from sparring.league.store.database import MAIN, Store
from sparring.players.player import Player
from sparring.players.snapshots.architecture import Architecture
from sparring.players.snapshots.loading import SnapshotOptions, load_file
from sparring.players.snapshots.runs import RunIndex, snapshot_path
from sparring.players.snapshots.snapshot import Snapshot


class SnapshotPool:
    """The snapshots of one run, each known by its training step."""

    def __init__(
        self,
        store: Store,
        settings: RatingSettings,
        anchors: list[Player],
        network: Architecture,
        scheduler: Scheduler | None = None,
    ) -> None:
        self._store, self.game = store, anchors[0].game
        self._options = SnapshotOptions(network=network.kind if network.is_users else None)
        self._rater = SnapshotRater(
            store, settings, anchors, scheduler or Scheduler(settings.games)
        )
        self.rating_games = self._rater.games
        self._entrants = store.snapshots()
        self.steps = [s for s in self._entrants if snapshot_path(store.folder, s).exists()]
        """The steps of the snapshots that can play. One without its file keeps only its results."""

    def __len__(self) -> int:
        """Return the number of snapshots that have ever joined."""
        return len(self._entrants)

    @property
    def num_unrated(self) -> int:
        """Number of snapshots that have joined since the last that was rated."""
        rated = (self.strength(step) is not None for step in reversed(self._entrants))
        return next((age for age, is_rated in enumerate(rated) if is_rated), len(self))

    @property
    def main_steps(self) -> list[int]:
        """The steps of the main policy's snapshots that can play, without the exploiters'."""
        return [step for step in self.steps if self._entrants[step].role == MAIN]

    def strength(self, step: int) -> float | None:
        """Return the snapshot's Elo or mean score, or None if it is unrated."""
        strength = self._rater.strengths.get(self._entrants[step].id)
        return strength.value if strength else None

    def metrics(self, step: int) -> dict[str, float]:
        """Return the snapshot's rating with its interval, and its exact measure, if it is rated."""
        return self._rater.metrics(self._entrants[step].id)

    def snapshot(self, step: int) -> Snapshot:
        """Read the snapshot of that step from its file."""
        return Snapshot.read(snapshot_path(self._store.folder, step))

    def player(self, step: int) -> Player:
        """Load the snapshot of that step as a player named `RUN@STEP`."""
        return _load(self._store.folder, self.game, self._options, step)

    def add(self, snapshot: Snapshot, role: str = MAIN) -> None:
        """Add a snapshot, unrated. One that is known already only gets its file back."""
        store, step = self._store, snapshot.step
        if step not in self.steps:
            path = snapshot_path(store.folder, step)
            path.parent.mkdir(exist_ok=True)
            snapshot.write(path)
            self.steps = sorted([*self.steps, step])
        if step not in self._entrants:
            self._entrants[step] = store.add_player(self.player(step), step, role)
            store.commit()
        self.write_index()

    def rating_job(self, step: int) -> RatingJob:
        """Return the job for `rating_games`. No file may be pruned until it has been played."""
        where = self._store.folder, self.game, self._options
        load = {
            self._entrants[other].id: functools.partial(_load, *where, other)
            for other in self.steps
            if other == step or self.strength(other) is not None
        }
        return RatingJob(self._entrants[step].id, load, dict(self._rater.strengths))

    def record(self, result: RatingResult) -> dict[str, float]:
        """Store the result of a snapshot's job, and return its metrics."""
        metrics = self._rater.record(result)
        self.write_index()
        return metrics

    def rate(self, step: int) -> dict[str, float]:
        """Play a snapshot's rated games here, and return its metrics."""
        return self.record(self.rating_games.play(self.rating_job(step)))

    def prune(self, keep: int, newest: int) -> None:
        """Delete files down to `keep`, where the snapshots lie closest together.

        The `newest` few stay, as do the first, the best and the main policy's latest.
        """
        spared, removed = {*self.steps[-newest:], self._best(), self.main_steps[-1]}, []
        while len(self.steps) > keep:
            trios = zip(self.steps, self.steps[1:], self.steps[2:], strict=False)
            gaps = [(after - before, step) for before, step, after in trios if step not in spared]
            if not gaps:
                break
            removed.append(min(gaps)[1])
            self.steps.remove(removed[-1])
        if removed:
            self.write_index()
        for step in removed:
            snapshot_path(self._store.folder, step).unlink(missing_ok=True)

    def write_index(self, best: int | None = None) -> None:
        """Write the index by which `RUN`, `RUN@best` and `RUN@all` find their snapshots."""
        if self.main_steps:
            best = self._best() if best is None else best
            index = RunIndex(self._store.game.spec, self.steps, self.main_steps[-1], best)
            index.write(self._store.folder)

    def _best(self) -> int:
        steps = self.main_steps
        return steps[np.argmin([self._rater.sort_key(self._entrants[step].id) for step in steps])]


def _load(folder: Path, game: Game, options: SnapshotOptions, step: int) -> Player:
    player = load_file(snapshot_path(folder, step), game, options)
    player.name = player.spec = f"{folder.name}@{step}"
    return player
