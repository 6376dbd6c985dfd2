"""A run's pool of snapshots. Each is stored, graded and rated as it joins."""

from statistics import fmean
from typing import Any

import numpy as np
from pydantic import Field

from sparring.envs.options import Options
from sparring.envs.seeds import derive
from sparring.league.matches import Block, GameRecord, play_block
from sparring.league.ratings import Standings, standings
from sparring.league.scores import mean_facts, score_standings
from sparring.league.store import Entrant, Store
from sparring.players.architecture import Architecture
from sparring.players.player import Player
from sparring.players.registry import load_file
from sparring.players.runs import RunIndex, snapshot_path
from sparring.players.snapshot import Snapshot
from sparring.players.solved import exact_measure, grade

SOLO = -1  # the salt of the seeds that everyone plays in a single-player game


class RatingSettings(Options):
    anchors: tuple[str, ...] = Field(default=("random",), min_length=1, max_length=20)
    """Fixed players that every snapshot meets, as it does the baselines. `random` is at 0."""
    peers: int = Field(default=3, ge=0, le=20)
    """How many earlier snapshots it meets too: those 1, 2, 4, ... places back."""
    games: int = Field(default=100, ge=2, le=100_000, multiple_of=2)
    """The games against each of them, or in a single-player game, in all."""


class Pool:
    def __init__(
        self, store: Store, settings: RatingSettings, anchors: list[Player], network: Architecture
    ) -> None:
        self._store, self._game = store, anchors[0].game
        self._own_network = network.kind if network.is_users else None
        self._settings = settings
        self._tally = store.tally()
        self._anchors: dict[Entrant, Player] = {}
        for anchor in anchors:
            entrant = store.entrant_of(anchor) or self._enter(anchor, self._anchors)[0]
            self._anchors[entrant] = anchor

    @property
    def steps(self) -> list[int]:
        """Of the snapshots that can play. One whose file was deleted keeps only its results."""
        folder = self._store.folder
        return [step for step in self._store.snapshots() if snapshot_path(folder, step).exists()]

    def player(self, step: int) -> Player:
        path = snapshot_path(self._store.folder, step)
        player = load_file(path, self._game, network=self._own_network)
        player.name = player.spec = f"{self._store.folder.name}@{step}"
        return player

    def add(self, snapshot: Snapshot) -> dict[str, float]:
        """Admit a snapshot that is newer than all others, and return its metrics.

        If it is the newest and has lost its file, that is only written again.
        """
        store, steps = self._store, self.steps
        path = snapshot_path(store.folder, snapshot.step)
        path.parent.mkdir(exist_ok=True)
        snapshot.write(path)
        earlier = store.snapshots()
        if snapshot.step in earlier:
            return {}
        back = [2**power for power in range(self._settings.peers) if 2**power <= len(steps)]
        peers = {earlier[steps[-places]]: self.player(steps[-places]) for places in back}
        player = self.player(snapshot.step)
        entrant, played = self._enter(player, self._anchors | peers, snapshot.step)

        standing = self.write_index()[entrant.name]
        key = "elo" if store.game.seats == 2 else "mean_score"
        league = {key: standing.figure, f"{key}_low": standing.low, f"{key}_high": standing.high}
        league |= store.measures_of(entrant.id)
        metrics = {f"league/{name}": value for name, value in league.items()}
        return metrics | {f"eval/{k}": v for k, v in self._summary(entrant, played).items()}

    def write_index(self) -> Standings[Any]:
        """Bring the run's index up to date, and return the standings that it goes by."""
        store = self._store
        names = [entrant.name for entrant in store.players()]
        table: Standings[Any] = (
            standings(names, self._tally)
            if store.game.seats == 2
            else score_standings(names, store.scores())
        )
        steps, snapshots = self.steps, store.snapshots()
        if measure := exact_measure(store.game):
            values = store.measures(measure.key)
            flaws = [abs(values[snapshots[step].id] - measure.perfect) for step in steps]
        else:
            figures = {player.name: player.figure for player in table.players}
            flaws = [-figures[snapshots[step].name] for step in steps]
        RunIndex(store.game.spec, steps, steps[-1], steps[np.argmin(flaws)]).write(store.folder)
        return table

    def _enter(
        self, player: Player, opponents: dict[Entrant, Player], step: int | None = None
    ) -> tuple[Entrant, dict[Entrant, list[GameRecord]]]:
        """Record a player together with its games, in one transaction. Returns them by opponent."""
        store, games = self._store, self._settings.games
        seed, opening_steps = store.settings["seed"], store.settings["opening_steps"]
        entrant, played = store.add_player(player, step), {}
        if store.game.seats == 1:
            played[entrant] = play_block(Block(int(derive(seed, SOLO)[0]), 0, games), player)
            store.add_games((entrant.id,), played[entrant])
        else:
            for other, opponent in opponents.items():
                block = Block(int(derive(seed, entrant.id, other.id)[0]), 0, games, opening_steps)
                played[other] = play_block(block, player, opponent)
                store.add_games((entrant.id, other.id), played[other])
        store.add_measures(entrant.id, grade(player) if player.readable else {})
        store.commit()
        self._tally += store.tally(since=entrant.id)
        return entrant, played

    def _summary(
        self, entrant: Entrant, played: dict[Entrant, list[GameRecord]]
    ) -> dict[str, float]:
        """Of a snapshot's games against the anchors, or alone."""
        game = self._store.game
        if game.seats == 1:
            records, scores = played[entrant], self._store.scores()
            leads = {a: scores[entrant.id] - scores[a.id] for a in self._anchors}
            wins = {a: np.mean(lead[~np.isnan(lead)] > 0) for a, lead in leads.items()}
        else:
            records = [record for anchor in self._anchors for record in played[anchor]]
            wins = {a: np.mean([r.result > 0 for r in played[a]]) for a in self._anchors}
        return {
            "episode_length": fmean(record.steps for record in records),
            "episode_return": fmean(record.returns[record.swapped] for record in records),
            **mean_facts(game, [record.facts for record in records]),
            **{f"win_rate_vs_{anchor.name}": float(rate) for anchor, rate in wins.items()},
        }
