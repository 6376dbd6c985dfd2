"""Rating a run's snapshots, each by a fixed number of games."""

import math
from collections.abc import Callable, Iterable
from statistics import fmean

import numpy as np
from pydantic import Field

from sparring.envs.options import Options
from sparring.envs.seeds import derive
from sparring.league.findings import method_of
from sparring.league.matches import Block, GameRecord, play_block
from sparring.league.pool.belief import Belief
from sparring.league.ratings.scale import Z95, Scale, Strength
from sparring.league.ratings.scores import interval, mean_facts
from sparring.league.ratings.tally import Tally
from sparring.league.store import Store
from sparring.players.player import Player
from sparring.players.solved import exact_measure, grade

SOLO = -1  # the salt of the seeds that everyone plays in a single-player game

Played = dict[int, list[GameRecord]]
"""By the opponent's id, or alone, by the player's own."""


class RatingSettings(Options):
    anchors: tuple[str, ...] = Field(default=("random",), min_length=1, max_length=20)
    """Fixed players that every snapshot meets, as it does the baselines."""
    peers: int = Field(default=3, ge=0, le=20)
    """How many earlier snapshots it meets too: those that tell most about it."""
    games: int = Field(default=100, ge=2, le=100_000, multiple_of=2)
    """The games against each of them, or in a single-player game, in all."""
    time_share: float = Field(default=0.15, gt=0, le=1)
    """The most of the run's time that rating may take. With 1, every snapshot is rated."""


def strengths_in(store: Store) -> dict[int, Strength]:
    """Of everyone who has played, by id."""
    means = {id_: interval(own) for id_, own in store.scores_by_player().items()}
    return means | _elos(store, store.tally())


def _elos(store: Store, tally: Tally) -> dict[int, Strength]:
    if not len(tally.a):
        return {}
    ids = {entrant.name: entrant.id for entrant in store.players()}
    scale = Scale.of(list(ids), tally, method_of(store))
    return {ids[name]: own for name, own in scale.strengths().items()}


class Examiner:
    def __init__(self, store: Store, settings: RatingSettings, anchors: list[Player]) -> None:
        self._store, self._settings, self._tally = store, settings, store.tally()
        self._measure = exact_measure(store.game)
        self._grades = store.measures(self._measure.key) if self._measure else {}
        self._scores = store.scores_by_player()
        self._anchors: dict[int, Player] = {}
        for anchor in anchors:
            if (entrant := store.entrant_of(anchor)) is None:
                entrant = store.add_player(anchor)
                self._record(entrant.id, anchor, self._meet_anchors(entrant.id, anchor))
            self._anchors[entrant.id] = anchor
        self.strengths: dict[int, Strength] = {}
        """Of everyone who has played, by id."""
        self._refit()

    def flaw(self, player: int) -> float:
        """The lower the better: by the exact measure if there is one. Infinite if unrated."""
        if player not in self.strengths:
            return math.inf
        if self._measure:
            return abs(self._grades[player] - self._measure.perfect)
        return -self.strengths[player].figure

    def examine(
        self, number: int, player: Player, peers: Iterable[int], load: Callable[[int], Player]
    ) -> dict[str, float]:
        """Rate the entrant of that number, against the anchors and some `peers`, oldest first."""
        played = self._meet_anchors(number, player)
        summary = self._summary(played)
        rated = [peer for peer in peers if peer in self.strengths]
        if rated and self._store.game.seats == 2:
            played |= self._meet_peers(number, player, played, rated, load)
        grades = self._record(number, player, played)
        self._refit()
        key = "elo" if self._store.game.seats == 2 else "mean_score"
        league = dict(zip((key, f"{key}_low", f"{key}_high"), self.strengths[number], strict=True))
        metrics = {f"league/{name}": value for name, value in (league | grades).items()}
        return metrics | {f"eval/{name}": value for name, value in summary.items()}

    def _meet_anchors(self, number: int, player: Player) -> Played:
        if self._store.game.seats == 1:
            seed = int(derive(self._store.settings["seed"], SOLO)[0])
            return {number: play_block(Block(seed, 0, self._settings.games), player)}
        return {
            other: self._meet(number, player, other, anchor)
            for other, anchor in self._anchors.items()
        }

    def _meet_peers(
        self,
        number: int,
        player: Player,
        earlier: Played,
        peers: list[int],
        load: Callable[[int], Player],
    ) -> Played:
        """One at a time, each chosen in the light of the results so far."""
        belief, played = Belief(self.strengths[peers[-1]].figure), {}
        for other, records in earlier.items():
            if other in self.strengths:  # an anchor that a resume has added may not be yet
                belief.learn(self.strengths[other].figure, [record.result for record in records])
        peers = peers[::-1]  # so that the newest wins a tie
        for _ in range(min(self._settings.peers, len(peers))):
            elos, _, highs = np.array([self.strengths[peer] for peer in peers]).T
            peer = peers.pop(belief.most_telling(elos, (highs - elos) / Z95, self._settings.games))
            played[peer] = self._meet(number, player, peer, load(peer))
            belief.learn(self.strengths[peer].figure, [record.result for record in played[peer]])
        return played

    def _meet(self, number: int, player: Player, other: int, opponent: Player) -> list[GameRecord]:
        settings = self._store.settings
        seed = int(derive(settings["seed"], number, other)[0])
        block = Block(seed, 0, self._settings.games, settings["opening_steps"])
        return play_block(block, player, opponent)

    def _record(self, number: int, player: Player, played: Played) -> dict[str, float]:
        """Store a player's games and its exact measure, in one transaction. Returns the measure."""
        store, grades = self._store, grade(player) if player.readable else {}
        for other, records in played.items():
            store.add_games((number, other)[: store.game.seats], records)
        store.add_measures(number, grades)
        store.commit()
        if self._measure and grades:
            self._grades[number] = grades[self._measure.key]
        if store.game.seats == 1:
            self._scores[number] = np.array([record.score for record in played[number]], float)
        self._tally += store.tally(of=number)
        return grades

    def _refit(self) -> None:
        for player in self._scores.keys() - self.strengths.keys():
            self.strengths[player] = interval(self._scores[player])
        self.strengths |= _elos(self._store, self._tally)

    def _summary(self, played: Played) -> dict[str, float]:
        """Of a snapshot's games against the anchors, or alone."""
        game, records = self._store.game, [record for own in played.values() for record in own]
        wins = {}
        for other, anchor in self._anchors.items():
            if game.seats == 1:
                seeds = zip(records, self._scores[other], strict=False)
                wins[anchor.name] = fmean(record.score > theirs for record, theirs in seeds)
            else:
                wins[anchor.name] = fmean(record.result > 0 for record in played[other])
        return {
            "episode_length": fmean(record.steps for record in records),
            "episode_return": fmean(record.returns[record.swapped] for record in records),
            **mean_facts(game, [record.facts for record in records]),
            **{f"win_rate_vs_{name}": rate for name, rate in wins.items()},
        }
