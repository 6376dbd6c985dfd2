"""Fitting Elo ratings and mean returns to a store's games, and deciding which of them ranks."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from sparring.envs.compiled.game import CompiledGame
from sparring.envs.utility import vary_in_size
from sparring.league.matches.seating import Match
from sparring.league.ratings.config import PRIOR, RatingConfig
from sparring.league.ratings.returns import MeanReturns
from sparring.league.ratings.scale import EloFit, Strength
from sparring.league.store.database import Store


@dataclass(frozen=True)
class LeagueFit:
    """The strengths of the players of a game in which the seats compete."""

    elo: EloFit
    returns: MeanReturns | None
    """The mean returns by player id, unless only who wins counts."""
    by_return: bool
    """Whether those rank the players."""
    ignored_returns: bool = False
    """Whether some games' returns vary in size, although there are no mean returns."""
    without_returns: int = 0
    """The number of games that the mean returns leave out, since only their result is known."""
    repeats: int = 0
    """The number of repeated games, if there are mean returns."""

    @classmethod
    def of(cls, store: Store) -> Self:
        """Fit all the games, of which some must be between different players."""
        names, config = [entrant.name for entrant in store.players()], rating_config(store)
        game, settings = store.game, store.settings
        is_declared = isinstance(game, CompiledGame) or getattr(game, "sparring_utility", None)
        if is_declared and not keeps_returns(store):
            return cls(EloFit.of(names, store.tally(), config), None, False)
        outcomes, is_run = store.outcomes(), settings.get("kind") == "run"
        unknown, repeats = (
            store.result_only_games()[: len(outcomes)],
            store.repeated_games(outcomes),
        )
        if game.seats == 2:
            elo = EloFit.of(names, store.tally(), config)
        else:
            elo = EloFit.of_places(names, outcomes, config, repeats)
        # The trial games may have missed that the game has payoffs.
        known = outcomes[~unknown]
        vary = game.is_win_loss and vary_in_size(known.returns.reshape(-1, 2))
        switches = vary and not (unknown.any() or is_run or settings.get("sprt"))
        is_complete = np.isin(outcomes.players, known.players).all()
        if not (is_complete and (keeps_returns(store) or switches)):
            return cls(elo, None, False, vary)
        counted = _against_anchors(store.matches(), store) if is_run else None
        means = MeanReturns(known, len(names), counted, repeats=repeats[~unknown])
        left_out = int(unknown.sum()), int(repeats.sum())
        return cls(elo, means, config.rank_by != "elo", False, *left_out)

    def mean_returns(self, players: int) -> dict[int, Strength]:
        """Return the mean return of each of so many players that has one, by id."""
        means = self.returns
        return {n: means.mean(n) for n in range(players) if n in means} if means else {}


def keeps_returns(store: Store) -> bool:
    """Return whether the store's players have mean returns, whatever their games turn out to be."""
    game = store.game
    is_asked = store.settings.get("rank_by") == "return"
    return game.has_opponents and (is_asked or not game.is_win_loss)


def rating_config(store: Store) -> RatingConfig:
    """Return the options with which the store's games are rated."""
    settings = store.settings
    anchors = settings.get("anchors", {})
    if settings.get("kind") == "run":  # it needs an anchor: its mean drifts as the pool grows
        entrants = store.players()
        anchors = {} if "random" in [e.name for e in entrants] else {entrants[0].name: 0.0}
        first = next((entrant for entrant in entrants if entrant.role), None)
        if first and settings.get("initial_elo") is not None:
            anchors = {first.name: settings["initial_elo"]}
    others = settings.get("first_mover", False), settings.get("rank_by")
    return RatingConfig(anchors, settings.get("prior", PRIOR), *others)


def reference_anchors(store: Store) -> list[int]:
    """Return the fixed players by which a run's returns are measured: those that all have met."""
    return sorted(_reference(_anchor_matches(store.matches(), store)))


def _anchor_matches(matches: Mapping[int, Match], store: Store) -> dict[int, dict[int, int]]:
    """Return, by player and then by anchor, the match in which that anchor had all other seats."""
    fixed = {entrant.id for entrant in store.players() if entrant.step is None}
    found: dict[int, dict[int, int]] = defaultdict(dict)
    for number, match in matches.items():
        for index, player in enumerate(match):
            if len(others := {*match[:index], *match[index + 1 :]}) == 1 and others <= fixed:
                found[player][others.pop()] = number
    return found


def _reference(found: Mapping[int, Collection[int]]) -> set[int]:
    """Return the anchors that every player has met."""
    met = [set(anchors) for anchors in found.values()] or [set()]
    return set.intersection(*met)


def _against_anchors(matches: Mapping[int, Match], store: Store) -> list[tuple[int, int]]:
    found = _anchor_matches(matches, store)
    reference = _reference(found)
    return [(p, number) for p, met in found.items() for a, number in met.items() if a in reference]
