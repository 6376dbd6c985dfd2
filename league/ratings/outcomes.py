"""The players and returns of games with any number of seats, as flat arrays."""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparring.core.arrays import Bools, Floats, Ints
from sparring.envs.utility import DECIMALS, results_of
from sparring.league.ratings.tally import Tally


@dataclass(frozen=True)
class Outcomes:
    """Games whose seats lie end to end. A higher return is a better place."""

    starts: Ints
    """Where each game's seats begin, and after those, where the last one's end: (games + 1,)."""
    players: Ints  # by seat
    returns: Floats  # by seat
    matches: Ints  # by game: a number for its set of players
    rounds: Ints  # by game. Those of one match and one round share their luck

    def __len__(self) -> int:
        return len(self.matches)

    def __getitem__(self, games: Bools) -> Self:
        starts, seats = np.append(0, np.diff(self.starts)[games].cumsum()), games[self.games]
        by_game = self.matches[games], self.rounds[games]
        return type(self)(starts, self.players[seats], self.returns[seats], *by_game)

    @functools.cached_property
    def games(self) -> Ints:
        """The index of each seat's game."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @functools.cached_property
    def units(self) -> Ints:
        """A number for each game's match and round. Games with different ones are independent."""
        return np.unique(self.matches << 32 | self.rounds, return_inverse=True)[1]

    def renumbered(self, numbers: Ints) -> Self:
        """Return the same games, with player `n` known as `numbers[n]`."""
        return replace(self, players=numbers[self.players])

    def between_players(self) -> Self:
        """Return the games in which not every seat has the same player."""
        differs = self.players != self.players[self.starts[self.games]]
        return self[np.bincount(self.games, differs, len(self)) > 0]

    def by_place(self) -> Self:
        """Return the same games with each one's seats sorted, best first, and near ties exact."""
        returns = self.returns.round(DECIMALS)
        order = np.lexsort((-returns, self.games))
        return replace(self, players=self.players[order], returns=returns[order])

    def tally(self) -> Tally:
        """Return the results of games that all have two seats."""
        games = self.between_players()
        results = results_of(games.returns.reshape(-1, 2))[:, 0].astype(np.int64)
        first, second = games.players.reshape(-1, 2).T
        # Only two games with the seats swapped make a round. Any more in one pair up in order.
        keys = games.units * 2 + (first > second)
        order, repeats = keys.argsort(kind="stable"), np.empty_like(keys)
        repeats[order] = np.arange(len(keys)) - keys[order].searchsorted(keys[order])
        rounds = np.unique(games.units << 32 | repeats, return_inverse=True)[1]
        return Tally.of(first, second, results, rounds)

    def records(self, players: int) -> Ints:
        """Return how often each player was behind, level for first, and first alone: (players, 3).

        A player with several seats in a game counts its best.
        """
        ranked = self.between_players().by_place()
        firsts = ranked.starts[ranked.games]
        is_first = ranked.returns == ranked.returns[firsts]
        rivals = np.bincount(ranked.games, is_first & (ranked.players != ranked.players[firsts]))
        results = is_first * (1 + (rivals[ranked.games] == 0))
        best = np.unique(ranked.games * players + ranked.players, return_index=True)[1]
        counts = np.bincount(ranked.players[best] * 3 + results[best], minlength=players * 3)
        return counts.reshape(-1, 3)
