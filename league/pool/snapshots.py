"""A run's pool of snapshots: their files, and the index through which players find them."""

import numpy as np

from sparring.league.pool.examiner import Examiner, RatingSettings
from sparring.league.store import MAIN, Store
from sparring.players.architecture import Architecture
from sparring.players.player import Player
from sparring.players.runs import RunIndex, snapshot_path
from sparring.players.snapshot import Snapshot
from sparring.players.trained import SnapshotOptions, load_file


class Pool:
    def __init__(
        self, store: Store, settings: RatingSettings, anchors: list[Player], network: Architecture
    ) -> None:
        self._store, self.game = store, anchors[0].game
        self._options = SnapshotOptions(network=network.kind if network.is_users else None)
        self._examiner = Examiner(store, settings, anchors)
        self._entrants = store.snapshots()
        self.steps = [s for s in self._entrants if snapshot_path(store.folder, s).exists()]
        """Of the snapshots that can play. One whose file was deleted keeps only its results."""

    def __len__(self) -> int:
        """All the snapshots that have ever joined."""
        return len(self._entrants)

    @property
    def unrated(self) -> int:
        """How many have joined since the last that was rated."""
        rated = (self.strength(step) is not None for step in reversed(self._entrants))
        return next((place for place, found in enumerate(rated) if found), len(self))

    @property
    def main_steps(self) -> list[int]:
        """Those of `steps` that are not an exploiter's."""
        return [step for step in self.steps if self._entrants[step].role == MAIN]

    def strength(self, step: int) -> float | None:
        """The snapshot's Elo or mean score, if it is rated."""
        strength = self._examiner.strengths.get(self._entrants[step].id)
        return strength.figure if strength else None

    def snapshot(self, step: int) -> Snapshot:
        return Snapshot.read(snapshot_path(self._store.folder, step))

    def player(self, step: int) -> Player:
        path = snapshot_path(self._store.folder, step)
        player = load_file(path, self.game, self._options)
        player.name = player.spec = f"{self._store.folder.name}@{step}"
        return player

    def add(self, snapshot: Snapshot, role: str = MAIN) -> None:
        """Admit a snapshot, unrated. One that is known already only gets its file back."""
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

    def rate(self, step: int) -> dict[str, float]:
        """Play a snapshot's rated games, and return its metrics."""
        peers = {self._entrants[other].id: other for other in self.steps if other != step}
        metrics = self._examiner.examine(
            self._entrants[step].id, self.player(step), peers, lambda id_: self.player(peers[id_])
        )
        self.write_index()
        return metrics

    def thin(self, keep: int, newest: int) -> None:
        """Delete files down to `keep`, where the snapshots lie closest together.

        The `newest` few stay, as do the first, the best and the main policy's latest.
        """
        spared, gone = {*self.steps[-newest:], self._best(), self.main_steps[-1]}, []
        while len(self.steps) > keep:
            trios = zip(self.steps, self.steps[1:], self.steps[2:], strict=False)
            gaps = [(after - before, step) for before, step, after in trios if step not in spared]
            if not gaps:
                break
            gone.append(min(gaps)[1])
            self.steps.remove(gone[-1])
        if gone:
            self.write_index()
        for step in gone:
            snapshot_path(self._store.folder, step).unlink(missing_ok=True)

    def write_index(self) -> None:
        if self.main_steps:
            index = RunIndex(self._store.game.spec, self.steps, self.main_steps[-1], self._best())
            index.write(self._store.folder)

    def _best(self) -> int:
        steps = self.main_steps
        return steps[np.argmin([self._examiner.flaw(self._entrants[step].id) for step in steps])]
