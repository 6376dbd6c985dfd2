"""The report's sample of one player's games, as data for its game viewer."""

from typing import Any

import numpy as np

from sparring.league.analysis.summary import LeagueSummary
from sparring.league.export import RESULTS
from sparring.league.matches.blocks import result_of
from sparring.league.ratings.scores import readable_score
from sparring.league.report.sections.viewer import viewer_data
from sparring.league.store.database import Store
from sparring.league.store.games import StoredGame

MAX_SAMPLES = 6
MAX_OPPONENTS, MAX_ROUNDS = 8, 200  # that are searched for samples of each result

Labelled = list[tuple[str, StoredGame]]


def sample_games(store: Store, summary: LeagueSummary, lead: str) -> list[dict[str, Any]]:
    """Return a few games of the player named `lead`, as the JSON that report.js reads."""
    pick = _samples_by_result if summary.fit else _samples_by_score
    return [viewer_data(store, label, game) for label, game in pick(store, summary, lead)]


def _samples_by_result(store: Store, summary: LeagueSummary, lead: str) -> Labelled:
    """Return a win, a draw and a loss in each match, if any, from the strongest opponents on."""
    lead_id, names = summary.entrants[lead].id, list(summary.entrants)
    ranks = {summary.entrants[p.name].id: n for n, p in enumerate(summary.standings.players)}
    matches = [m for m in store.matches().values() if lead_id in m and len(set(m)) > 1]
    matches.sort(key=lambda match: sum(ranks.get(player, len(ranks)) for player in match))
    chosen: Labelled = []
    for match in matches[:MAX_OPPONENTS]:
        by_result: dict[int, tuple[str, StoredGame]] = {}
        for game in store.games(match, MAX_ROUNDS):
            returns = game.returns or (game.score, 0)
            outcome = (
                ", ".join(map(readable_score, returns)) if summary.returns else RESULTS[game.score]
            )
            label = f"{' vs '.join(names[n] for n in game.players)}: {outcome}"
            by_result.setdefault(result_of(returns, game.players.index(lead_id)), (label, game))
        chosen += (by_result[result] for result in (1, 0, -1) if result in by_result)
    return chosen[:MAX_SAMPLES]


def _samples_by_score(store: Store, summary: LeagueSummary, lead: str) -> Labelled:
    """Return the best, the median and the worst of all the player's games."""
    lead_id = summary.entrants[lead].id
    scores = store.scores()[lead_id]
    ranked = np.argsort(-scores, kind="stable")[: np.count_nonzero(~np.isnan(scores))].tolist()
    labels = {ranked[len(ranked) // 2]: "Median", ranked[-1]: "Worst", ranked[0]: "Best"}
    games = {g.round: g for g in store.games([lead_id], max(labels) + 1) if g.round in labels}
    return [
        (f"{labels[number]} of {len(ranked):,}: score {games[number].score:,}", games[number])
        for number in ranked
        if number in labels
    ]
