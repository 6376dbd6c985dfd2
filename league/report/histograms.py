"""How each player's games divide: by a fact such as the largest tile, or by the opening move."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from sparring.league.ratings.scores import count_facts
from sparring.league.store import Entrant, Store

MOST_COLUMNS = 32


class Histogram(NamedTuple):
    id: str
    title: str
    meaning: str
    labels: list[str]
    counts: dict[str, list[int]]
    """For each player, the games under each label."""


def histograms(store: Store, players: Sequence[Entrant]) -> Iterator[Histogram]:
    game = store.game
    for fact, title in game.counted_facts.items():
        counts = {p.name: count_facts(game, store.facts(p.id))[fact] for p in players}
        values = sorted({value for own in counts.values() for value in own})
        meaning = "The share of each player's games, in percent."
        yield Histogram(fact, title, meaning, list(map(str, values)), _columns(counts, values))
    opens_itself = game.simultaneous and not store.settings["opening_steps"]
    if opens_itself and game.action_count <= MOST_COLUMNS:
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
    return {name: [own.get(key, 0) for key in keys] for name, own in counts.items() if own}
