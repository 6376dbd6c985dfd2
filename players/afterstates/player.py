"""The player of a snapshot that holds values of afterstates."""

import functools
import math
from typing import Any

from sparring.core.arrays import Ints
from sparring.core.storage import checksum
from sparring.envs.game import Game
from sparring.players.afterstates.expectimax import Expectimax, Values
from sparring.players.afterstates.sparse import check_packed, huge_page_zeros, unpack
from sparring.players.afterstates.tuples import Lookups, Tables, count_entries, table_values
from sparring.players.player import Decision, Player, Turns, scatter_by_action
from sparring.players.snapshots.snapshot import Snapshot

OFFSET = "offset"
GAMES_BY_DEPTH = {1: 100, 2: 100, 3: 10}  # to a block, so that workers share a slow match


class AfterstatePlayer(Player):
    """Plays by expectimax. Its tables are unpacked only until `close`, so many fit in memory."""

    def __init__(self, game: Game, snapshot: Snapshot, depth: int) -> None:
        super().__init__(game)
        self.checksum, self.depth = checksum(snapshot.weights), depth
        self.block_games = GAMES_BY_DEPTH.get(depth, 2)
        self._snapshot = snapshot
        self._search: Expectimax | None = None
        if snapshot.architecture.is_tables:
            _check_tables(game, snapshot)
        else:
            values_of(game, snapshot)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_search": None}

    @property
    def search(self) -> Expectimax:
        if self._search is None:
            values, discount = values_of(self.game, self._snapshot), self._snapshot.discount
            self._search = Expectimax(self.game, values, discount or 0.0)
        return self._search

    def can_play(self, game: Game) -> bool:
        return game.scores_like(self.game)

    def choose(self, turns: Turns) -> Ints:
        return self.search.choose(turns.states, self.depth)

    def think(self, turn: Turns) -> Decision:
        moves, q_values = self.search.q_values(turn.states, self.depth)
        spread = scatter_by_action(turn, moves.actions, q_values, -math.inf)
        return Decision(
            int(moves.actions[q_values.argmax()]), float(q_values.max()), q_values=spread
        )

    def close(self) -> None:
        self._search = None


def values_of(game: Game, snapshot: Snapshot) -> Values:
    """Return the snapshot's value function, or raise `RuntimeError` if it does not fit the game."""
    if not game.afterstates:
        raise RuntimeError("The game has no afterstates.")
    if not snapshot.architecture.is_tables:
        from sparring.players.snapshots.network_player import load_evaluator  # and so torch

        return load_evaluator(game, snapshot).values
    weights = huge_page_zeros(_check_tables(game, snapshot))
    unpack(snapshot.weights, weights)
    lookups = Lookups.of(snapshot.architecture.tuples, game.afterstates)
    return functools.partial(
        table_values, Tables(lookups, weights, float(snapshot.weights[OFFSET]))
    )


def _check_tables(game: Game, snapshot: Snapshot) -> int:
    """Return the number of entries, or raise `RuntimeError` if the tables do not fit."""
    if not game.afterstates or getattr(snapshot.weights.get(OFFSET), "shape", None) != ():
        raise RuntimeError("These are not tables of the game's afterstates.")
    entries = count_entries(snapshot.architecture.tuples, game)
    check_packed(snapshot.weights, entries)
    return entries
