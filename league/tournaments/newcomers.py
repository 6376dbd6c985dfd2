"""Choosing the few opponents in a large field that tell most about a newcomer."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sparring.core.errors import InputError
from sparring.league.analysis.league_fit import LeagueFit
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.limits import MAX_PLAYERS, check_count
from sparring.league.matches.field import Field
from sparring.league.matches.seating import Match
from sparring.league.pool.posterior import PRIOR_STD, EloPosterior
from sparring.league.ratings.scale import Z95
from sparring.league.store.database import Store


def grown(store: Store, players: int, opponents: int | None, rank_by: str | None) -> Field:
    """Return the store's field once it has so many players. Newcomers meet `opponents`, or all."""
    game, entered = store.game, len(store.players())
    field = Field.of(game, players, store.settings)
    if opponents is None:
        return field
    tables = math.ceil(
        check_count("--opponents", opponents, 1, MAX_PLAYERS) / max(game.seats - 1, 1)
    )
    if field.challengers or not game.has_opponents:
        raise InputError("--opponents is for a round robin that is rated by Elo: leave it out.")
    if (rank_by or store.settings.get("rank_by")) != "elo" and LeagueSummary.of(store).by_return:
        raise InputError(
            "Mean returns compare only against the same opponents. Leave out --opponents, or add "
            "--rank-by elo."
        )
    quotas = {n: tables for n in range(entered, players) if tables * (game.seats - 1) < n}
    return replace(field, quotas={**field.quotas, **quotas})


def informative_matches(store: Store) -> Iterator[Match]:
    """Yield the matches that the newcomers' quotas lack. Each must be played before the next.

    A match is in the store before it is yielded, so that a resume finishes that very one.
    """
    field = Field.of(store.game, len(store.players()), store.settings)
    for newcomer, quota in field.quotas.items():
        while len(played := [match for match in field.chosen if match[-1] == newcomer]) < quota:
            if not (match := _next_match(store, newcomer, played)):
                break
            field.chosen.append(match)
            store.change_settings(chosen=field.chosen)
            store.commit()
            yield match


def _next_match(store: Store, newcomer: int, played: list[Match]) -> Match | None:
    """Return a table of rated players whom the newcomer has not met, if there are enough."""
    strengths = LeagueFit.of(store).elo.strengths()
    rated = {e.id: strengths[e.name] for e in store.players()[:newcomer] if e.name in strengths}
    field = np.array([strength.value for strength in rated.values()])
    posterior = EloPosterior(float(np.median(field)), max(float(field.std()), PRIOR_STD))
    for match in played:
        returns = [dict(zip(row.players, row.returns, strict=True)) for row in store.rows(match)]
        for other in match[:-1]:
            results = [np.sign(game[newcomer] - game[other]) for game in returns]
            if strength := rated.pop(other, None):
                posterior.update(strength.value, results)

    others: list[int] = []
    while rated and len(others) < store.game.seats - 1:
        elos, _, highs = np.array(list(rated.values())).T
        index = posterior.most_informative(elos, (highs - elos) / Z95, store.settings["games"])
        others.append(list(rated)[index])
        del rated[others[-1]]
    return (*sorted(others), newcomer) if len(others) == store.game.seats - 1 else None
