"""The matches of a tournament whose field may have grown."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from sparring.envs.game import Game
from sparring.league.matches.seating import Match, count_matches, schedule


@dataclass(frozen=True)
class Field:
    """Each player meets all who were entered before it, unless it has a quota of matches."""

    game: Game
    players: int
    challengers: int = 0
    quotas: Mapping[int, int] = field(default_factory=dict)
    """The number of matches of each newcomer whose opponents are chosen for it, by its id."""
    chosen: list[Match] = field(default_factory=list)
    """Those of these matches that are chosen so far. Each has its newcomer last."""

    @classmethod
    def of(cls, game: Game, players: int, settings: Mapping[str, Any]) -> Self:
        """Return the field that a store's settings describe."""
        quotas, chosen = dict(settings.get("quotas", ())), settings.get("chosen", ())
        return cls(game, players, settings.get("challengers", 0), quotas, list(map(tuple, chosen)))

    def __len__(self) -> int:
        """Return the number of matches, with those that are still to be chosen."""
        if not self.quotas:
            return count_matches(self.game, self.players, self.challengers)
        others = self.game.seats - 1
        return sum(self.quotas.get(n, math.comb(n, others)) for n in range(self.players))

    def matches(self) -> list[Match]:
        """Return the matches whose players are known."""
        if not self.quotas:
            return schedule(self.game, self.players, self.challengers)
        tables = (
            (*others, player)
            for player in range(self.players)
            if player not in self.quotas
            for others in itertools.combinations(range(player), self.game.seats - 1)
        )
        return [*tables, *self.chosen]
