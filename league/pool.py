"""A run's pool of snapshots. Each is stored, graded and rated as it joins."""

import numpy as np
from pydantic import Field

from sparring.envs.options import Options
from sparring.envs.seeds import derive
from sparring.league.matches import Block, play_block
from sparring.league.ratings import Standings, standings
from sparring.league.store import Entrant, Store
from sparring.players.player import Player
from sparring.players.registry import load
from sparring.players.runs import RunIndex, snapshot_path
from sparring.players.snapshot import Snapshot
from sparring.players.solved import exact_measure, grade


class RatingSettings(Options):
    anchors: tuple[str, ...] = Field(default=("random",), min_length=1, max_length=20)
    """Fixed players that every snapshot meets. They hold the scale still, with `random` at 0."""
    peers: int = Field(default=3, ge=0, le=20)
    """How many earlier snapshots it meets too: those 1, 2, 4, ... places back."""
    games: int = Field(default=100, ge=2, le=100_000, multiple_of=2)
    """The games against each of them."""


class Pool:
    def __init__(self, store: Store, settings: RatingSettings, anchors: list[Player]) -> None:
        self._store = store
        self._settings = settings
        self._tally = store.tally()
        self._anchors: dict[Entrant, Player] = {}
        known = {entrant.name: entrant for entrant in store.players()}
        for anchor in anchors:
            entrant = known.get(anchor.name) or self._enter(anchor, self._anchors)
            self._anchors[entrant] = anchor

    @property
    def steps(self) -> list[int]:
        return list(self._store.snapshots())

    def player(self, step: int) -> Player:
        player = load(snapshot_path(self._store.folder, step), self._store.game)
        player.name = player.spec = f"{self._store.folder.name}@{step}"
        return player

    def add(self, snapshot: Snapshot) -> dict[str, float]:
        """Admit a snapshot that is newer than all others, and return its figures."""
        path = snapshot_path(self._store.folder, snapshot.step)
        path.parent.mkdir(exist_ok=True)
        snapshot.write(path)
        player = self.player(snapshot.step)
        earlier = self._store.snapshots()
        steps = list(earlier)
        back = [2**power for power in range(self._settings.peers) if 2**power <= len(steps)]
        peers = {earlier[steps[-places]]: self.player(steps[-places]) for places in back}
        measures = grade(player)
        entrant = self._enter(player, self._anchors | peers, snapshot.step, measures)

        rating = self.write_index()[entrant.name]
        figures = {
            "league/elo": rating.elo,
            "league/elo_low": rating.low,
            "league/elo_high": rating.high,
        }
        return figures | {f"league/{name}": value for name, value in measures.items()}

    def write_index(self) -> Standings:
        """Bring the run's index up to date, and return the standings that it goes by."""
        store = self._store
        table = standings([entrant.name for entrant in store.players()], self._tally)
        snapshots = store.snapshots()
        if measure := exact_measure(store.game):
            values = store.measures(measure.key)
            flaws = [abs(values[entrant.id] - measure.perfect) for entrant in snapshots.values()]
        else:
            flaws = [-table[entrant.name].elo for entrant in snapshots.values()]
        steps = list(snapshots)
        RunIndex(store.game.spec, steps, steps[-1], steps[np.argmin(flaws)]).write(store.folder)
        return table

    def _enter(
        self,
        player: Player,
        opponents: dict[Entrant, Player],
        step: int | None = None,
        measures: dict[str, float] | None = None,
    ) -> Entrant:
        """Record a player together with its games, in one transaction."""
        store = self._store
        entrant = store.add_player(player.name, player.spec, step)
        for other, opponent in opponents.items():
            seed = int(derive(store.settings["seed"], entrant.id, other.id)[0])
            block = Block(seed, 0, self._settings.games, store.settings["opening_steps"])
            store.add_games((entrant.id, other.id), play_block(block, player, opponent))
        store.add_measures(entrant.id, measures or {})
        store.commit()
        self._tally += store.tally(since=entrant.id)
        return entrant
