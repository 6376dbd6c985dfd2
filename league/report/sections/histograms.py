"""The report's histograms of games, by a fact such as the largest tile or by the first move."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from sparring.league.ratings.scores import count_facts
from sparring.league.store.database import Entrant, Store

MAX_COLUMNS = 32


class Histogram(NamedTuple):
    """One histogram, with a row for each player."""

    id: str
    title: str
    meaning: str
    labels: list[str]
    counts: dict[str, list[int]]
    """Number of games under each label, by player name."""


def histograms(store: Store, players: Sequence[Entrant]) -> Iterator[Histogram]:
    """Yield a histogram for each counted fact, and one of first moves if they are simultaneous."""
    game = store.game
    for fact, title in game.counted_facts.items():
        counts = {p.name: count_facts(game, store.facts(p.id))[fact] for p in players}
        values = sorted({value for by_value in counts.values() for value in by_value})
        meaning = "The share of each player's games, in percent."
        yield Histogram(fact, title, meaning, list(map(str, values)), _columns(counts, values))
    chooses_first_move = game.simultaneous and not store.settings["opening_steps"]
    if chooses_first_move and game.action_count <= MAX_COLUMNS:
        actions = range(game.action_count)
        yield Histogram(
            "opening-mix",
            "Opening mix",
            "The first move of each player's rated games, in percent. Both sides move at once, so "
            "a player that always opens alike can be exploited.",
            [game.opening_name(action) for action in actions],
            _columns({p.name: Counter(store.first_moves(p.id)) for p in players}, actions),
        )


def _columns(counts: Mapping[str, Mapping[int, int]], keys: Iterable[int]) -> dict[str, list[int]]:
    return {
        name: [by_value.get(key, 0) for key in keys]
        for name, by_value in counts.items()
        if by_value
    }
