"""Who meets whom, and in which seats.

A match is the players at one table, one for each seat, or else a single player that has every seat.
Its games come in rounds, which share a deal and an opening. In a round the players move on by one
seat at a time, until each has had them all. So the deal's luck cancels, as in duplicate bridge.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

from sparring.core.seeds import mix
from sparring.envs.game import Game

Match = tuple[int, ...]
"""The players of a match, as indices into the list of all players."""


def seating(match_size: int, seats: int, number: int) -> tuple[int, ...]:
    """Return who has each seat in that game of a match, as indices into the match."""
    if match_size == 1:
        return (0,) * seats
    orders, (round_number, rotation) = _orders(seats), divmod(number, seats)
    order = orders[round_number % len(orders)]
    return order[-rotation:] + order[:-rotation]


@functools.cache
def _orders(seats: int) -> list[tuple[int, ...]]:
    """Return every order round a table, shuffled, since it may matter who follows whom."""
    orders = enumerate(itertools.permutations(range(1, seats)))
    return [(0, *rest) for _, rest in sorted(orders, key=lambda pair: mix(pair[0], seats))]


def whole_rounds(games: int, game: Game) -> int:
    """Return the number of games to play when so many are asked for."""
    return games + -games % game.seats if game.seats > 2 else games


def schedule(game: Game, players: int, challengers: int = 0) -> list[Match]:
    """Return a tournament's matches. In a gauntlet, each has one of the first `challengers`."""
    if challengers:
        rest = list(_tables(range(challengers, players), game.seats - 1))
        return [(challenger, *others) for challenger in range(challengers) for others in rest]
    alone = [] if game.has_opponents else [(player,) for player in range(players)]
    return [*alone, *(_tables(range(players), game.seats) if min(players, game.seats) > 1 else ())]


def count_matches(game: Game, players: int, challengers: int = 0) -> int:
    """Return the length of `schedule`, which may be too long to make."""
    if challengers:
        return challengers * _count_tables(players - challengers, game.seats - 1)
    tables = _count_tables(players, game.seats) if min(players, game.seats) > 1 else 0
    return tables + (0 if game.has_opponents else players)


def _tables(players: Sequence[int], seats: int) -> Iterator[Match]:
    """Yield every choice of players. If they are too few, copies fill the table evenly."""
    copies, spare = divmod(seats, len(players))
    for chosen in itertools.combinations(players, spare):
        yield tuple(sorted([*players] * copies + [*chosen]))


def _count_tables(players: int, seats: int) -> int:
    return math.comb(players, seats % players)
