"""Storing the rated games of a run's snapshots, and fitting the ratings to them."""

import math
from collections import Counter
from statistics import fmean

import numpy as np

from sparring.core.errors import InputError
from sparring.league.analysis.league_fit import (
    LeagueFit,
    keeps_returns,
    rating_config,
    reference_anchors,
)
from sparring.league.matches.scheduler import Scheduler
from sparring.league.pool.rating_games import (
    Played,
    RatingGames,
    RatingJob,
    RatingResult,
    RatingSettings,
)
from sparring.league.ratings.scale import EloFit, Strength
from sparring.league.ratings.scores import interval, mean_facts
from sparring.league.ratings.tally import Tally
from sparring.league.store.database import Entrant, Store
from sparring.players.player import Player


def strengths_in(store: Store) -> tuple[str, dict[int, Strength]]:
    """Return what a run's players are ranked by, and that figure for every one that has games."""
    if not store.game.has_opponents:
        return "Mean score", {id_: interval(s) for id_, s in store.scores_by_player().items()}
    if not (keeps_returns(store) and any(len(set(m)) > 1 for m in store.matches().values())):
        return "Elo", _elos(store, store.tally())
    if (fit := LeagueFit.of(store)).by_return:
        return "Mean return", fit.mean_returns(len(store.players()))
    return "Elo", _by_id(store, fit.elo)


def _elos(store: Store, tally: Tally) -> dict[int, Strength]:
    if not len(tally.a):
        return {}
    names = [entrant.name for entrant in store.players()]
    return _by_id(store, EloFit.of(names, tally, rating_config(store)))


def _by_id(store: Store, fit: EloFit) -> dict[int, Strength]:
    ids = {entrant.name: entrant.id for entrant in store.players()}
    return {ids[name]: strength for name, strength in fit.strengths().items()}


def _check_reference(store: Store, anchors: list[Player]) -> None:
    """Refuse to go on without any of the anchors against which returns have been measured."""
    if keeps_returns(store) and (reference := reference_anchors(store)):
        names = [entrant.name for entrant in store.players() if entrant.id in reference]
        if not any(anchor.name in names for anchor in anchors):
            raise InputError(
                f"This run's returns are measured against {names[0]}: keep it in rating.anchors."
            )


class SnapshotRater:
    """The keeper of a run's ratings. Its `games` play for them, in any process."""

    def __init__(
        self, store: Store, settings: RatingSettings, anchors: list[Player], scheduler: Scheduler
    ) -> None:
        self._left_out, self._earlier_failures = (
            scheduler.left_out,
            store.settings.get("failures", {}),
        )
        self._store, self._tally = store, store.tally()
        grades = not store.settings.get("exploit")  # a best response is not meant to be sound
        self._exact_measure = store.exact_metric if grades else None
        grades = self._exact_measure is not None
        self._measures = store.measures(self._exact_measure.key) if self._exact_measure else {}
        self._scores = store.scores_by_player()
        seed, opening_steps = store.settings["seed"], store.settings["opening_steps"]
        self.games = RatingGames(
            settings, scheduler, seed, opening_steps, store.game, keeps_returns(store), grades
        )
        _check_reference(store, anchors)
        for anchor in anchors:
            entrant = store.entrant_of(anchor) or self._enter(anchor)
            self.games.anchors[entrant.id] = anchor
        self.strengths: dict[int, Strength] = {}
        """The Elo or mean score of every player that has games, by id."""
        self._returns: dict[int, Strength] = {}  # against the anchors
        self._refit()

    def sort_key(self, player: int) -> float:
        """Return a key that is lowest for the best player, and infinite for an unrated one.

        It goes by the game's exact measure if there is one, and otherwise as the standings do.
        """
        if player not in self.strengths:
            return math.inf
        # Nobody gains by leaving a team's convention, however poor it is.
        if self._exact_measure and self._store.game.has_opponents:
            return abs(self._measures[player] - self._exact_measure.perfect)
        if player in self._returns and self._store.settings.get("rank_by") != "elo":
            return -self._returns[player].value
        return -self.strengths[player].value

    def record(self, result: RatingResult) -> dict[str, float]:
        """Store a snapshot's games, refit the ratings, and return its metrics."""
        self._save(result)
        self._refit()
        rating, episodes = self.metrics(result.player_id), self._episode_metrics(result.played)
        metrics = {f"league/{name}": value for name, value in rating.items()}
        return metrics | {f"eval/{name}": value for name, value in episodes.items()}

    def metrics(self, player_id: int) -> dict[str, float]:
        """Return a player's strengths with their intervals, and its exact measures, if rated."""
        if player_id not in self.strengths:
            return {}
        key = "elo" if self._store.game.has_opponents else "mean_score"
        strengths = {
            key: self.strengths[player_id],
            "mean_return": self._returns.get(player_id, ()),
        }
        metrics = {
            name + end: value
            for name, strength in strengths.items()
            for end, value in zip(("", "_low", "_high"), strength, strict=False)
        }
        return metrics | (self._store.measures_of(player_id) if player_id in self._measures else {})

    def _enter(self, anchor: Player) -> Entrant:
        """Add a new anchor, with its games against those before it."""
        entrant = self._store.add_player(anchor)
        job = RatingJob(entrant.id, {entrant.id: lambda: anchor}, {}, is_anchor=True)
        self._save(self.games.play(job))
        return entrant

    def _save(self, result: RatingResult) -> None:
        """Store a player's games and exact measures in one transaction."""
        store, player_id, measures = self._store, result.player_id, result.measures
        for match, records in result.played.items():
            store.add_games(match, records)
        store.add_measures(player_id, measures)
        self._left_out.add(result.failures)
        if failures := self._left_out.counts:
            store.change_settings(failures=failures + Counter(self._earlier_failures))
        store.commit()
        if self._exact_measure and measures:
            self._measures[player_id] = measures[self._exact_measure.key]
        if not store.game.has_opponents:
            scores = [record.score for record in result.played[player_id,]]
            self._scores[player_id] = np.array(scores, float)
        self._tally += store.tally(of=player_id)

    def _refit(self) -> None:
        store = self._store
        for player in self._scores.keys() - self.strengths.keys():
            self.strengths[player] = interval(self._scores[player])
        if not self.games.keeps_returns:
            self.strengths |= _elos(store, self._tally)
        elif any(len(set(match)) > 1 for match in store.matches().values()):
            fit = LeagueFit.of(store)
            self.strengths |= _by_id(store, fit.elo)
            self._returns = fit.mean_returns(len(store.players()))

    def _episode_metrics(self, played: Played) -> dict[str, float]:
        """Return the metrics of a snapshot's games against the anchors, or alone."""
        game, anchors = self._store.game, self.games.anchors
        matches = {m: games for m, games in played.items() if {*m[1:]} <= anchors.keys()}
        records = [record for games in matches.values() for record in games]
        wins: dict[str, float] = {}
        for other, anchor in anchors.items():
            if game.has_opponents:
                won = [r.result > 0 for m, games in matches.items() if m[1] == other for r in games]
            else:
                theirs = {stored.round: stored.score for stored in self._store.games([other])}
                won = [r.score > theirs[r.round] for r in records if r.round in theirs]
            wins |= {anchor.name: fmean(won)} if won else {}
        return {
            "episode_length": fmean(record.steps for record in records),
            "episode_return": fmean(record.total_reward for record in records),
            **mean_facts(game, [record.facts for record in records]),
            **{f"win_rate_vs_{name}": rate for name, rate in wins.items()},
        }
