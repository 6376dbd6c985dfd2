"""Collecting games that were read with each player's place or score."""

from array import array
from collections.abc import Hashable, Sequence

import numpy as np

from sparring.core.errors import InputError
from sparring.league.limits import MAX_GAMES
from sparring.league.ratings.outcomes import Outcomes


class Placings:
    """The games, which may differ in their numbers of players."""

    def __init__(self) -> None:
        self._starts, self._players, self._keys = array("q", [0]), array("q"), array("q")
        self._places, self._scores = array("d"), array("d")
        self._matches: dict[tuple[int, ...], int] = {}
        self._rounds: dict[Hashable, int] = {}

    def __len__(self) -> int:
        return len(self._starts) - 1

    def add(
        self,
        players: Sequence[int],
        places: Sequence[float],
        scores: Sequence[float] | None,
        round_key: Hashable | None,
    ) -> None:
        """Add a game. Those with the same players and `round_key` share their luck."""
        if len(self._players) + len(players) > MAX_GAMES:
            raise InputError(f"this is past the limit of {MAX_GAMES:,} rows.")
        match = self._matches.setdefault(tuple(sorted(players)), len(self._matches))
        number = len(self) if round_key is None else self._rounds.setdefault(round_key, len(self))
        self._keys.extend([match, number])
        self._players.extend(players)
        self._places.extend(places)
        self._scores.extend(scores or ())
        self._starts.append(len(self._players))

    def by_place(self) -> Outcomes:
        """Return the games, with returns that only order the places."""
        return self._outcomes(self._places)

    def by_score(self) -> Outcomes | None:
        """Return the games with their scores, or None unless they all have them."""
        return self._outcomes(self._scores) if len(self._scores) == len(self._places) else None

    def _outcomes(self, returns: Sequence[float]) -> Outcomes:
        matches, rounds = np.array(self._keys).reshape(-1, 2).T
        starts, players = np.array(self._starts), np.array(self._players)
        return Outcomes(starts, players, np.array(returns), matches, rounds)
