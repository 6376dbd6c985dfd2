"""Sending a request and its weights to remote runners, through Ray's object store.

Every call of a runner names the newest `Broadcast`, so one that is new or restarted needs nothing
else. Ray copies it to each node once. Opponents change far less often than weights, so each is an
object of its own, which a runner fetches and builds only the first time that it is named.
"""

import weakref
from typing import Any, NamedTuple

import ray

from sparring.league.pool.matchmaking import Opponent
from sparring.players.player import Player
from sparring.trainers.rollout.request import SampleRequest


class Broadcast(NamedTuple):
    serial: int
    state: dict[str, Any]
    """The weights, as a runner's `set_state` takes them."""
    request: SampleRequest
    """The request, in whose line-up each player is replaced by its reference."""
    live: set[str]
    """The ids of the references to all players that the driver may name again."""


class Broadcaster:
    """The driver's end. A player stays in the object store as long as the league holds it."""

    def __init__(self) -> None:
        self._refs: weakref.WeakKeyDictionary[Player, Any] = weakref.WeakKeyDictionary()
        self._serial = 0

    def publish(self, request: SampleRequest, state: dict[str, Any]) -> Any:
        """Put a new `Broadcast` in the object store, and return its reference."""
        for _, player, _ in request.lineup:
            if player and player not in self._refs:
                self._refs[player] = ray.put(player)
        lineup = [o._replace(player=o.player and self._refs[o.player]) for o in request.lineup]
        live = {ref.hex() for ref in self._refs.values()}
        self._serial += 1
        return ray.put(Broadcast(self._serial, state, request._replace(lineup=lineup), live))


class OpponentCache:
    """A runner's end, which keeps each player until the driver has let go of it."""

    def __init__(self) -> None:
        self._players: dict[str, Player] = {}

    def lineup_of(self, broadcast: Broadcast) -> list[Opponent]:
        """Return the broadcast's line-up, with players in place of references."""
        self._players = {key: p for key, p in self._players.items() if key in broadcast.live}
        return [
            o._replace(player=o.player and self._fetch(o.player)) for o in broadcast.request.lineup
        ]

    def _fetch(self, ref: Any) -> Player:
        if ref.hex() not in self._players:
            self._players[ref.hex()] = ray.get(ref)
        return self._players[ref.hex()]
