"""The alpha-beta chess player that an NNUE snapshot loads as."""

import math
import threading
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparring.core.arrays import Floats, Ints
from sparring.core.jit import compile_notice
from sparring.core.storage import checksum
from sparring.envs.game import Game
from sparring.envs.games.chess import planes
from sparring.envs.games.chess.notation import is_standard
from sparring.players.engines.nnue.evaluation import SCALE, NNUEWeights
from sparring.players.engines.nnue.search import (
    ACTION,
    RESULT_SIZE,
    VALUE,
    clear_search,
    search_batch,
    search_next_depth,
    start_search,
)
from sparring.players.engines.nnue.state import (
    DEPTH,
    MATE,
    MATE_IN_MAX_PLY,
    NODE_LIMIT,
    NODES,
    ROOT_MOVES,
    SCORE,
    SOFT_LIMIT,
    STOP,
    SearchState,
)
from sparring.players.player import Decision, Player, Turns
from sparring.players.snapshots.snapshot import Snapshot

MAX_TT_ENTRIES = 2**21  # of 16 bytes each
NO_LIMIT = 2**62
MAX_OVERRUN = 4  # times a soft limit on nodes
MATE_MARGIN = 12  # plies searched past the length of a mate, since reductions hide it at first
COMPILE_NOTICE = "Compiling the chess search. This happens once, and takes under a minute."


class SearchInfo(NamedTuple):
    """The principal variation that a search has found so far, with its depth, score and nodes."""

    depth: int
    score: int
    nodes: int
    moves: list[int]
    """The moves, packed as in `envs.games.chess.position`."""


def expected_result(scores: ArrayLike) -> Floats:
    """Convert search scores to expected results, from -1 to +1."""
    results: Floats = np.tanh(np.divide(scores, 2 * SCALE))
    return results


def allocate_search(net: NNUEWeights, nodes: int, is_soft: bool = False) -> SearchState:
    """Allocate a search with this node limit, and a transposition table to suit it.

    Under a soft limit, the search goes on to finish the depth that it has begun.
    """
    search = SearchState.of(net, min(4 * nodes, MAX_TT_ENTRIES))
    search.counters[SOFT_LIMIT] = (nodes + 1) // 2  # the next depth would take as many again
    search.counters[NODE_LIMIT] = MAX_OVERRUN * nodes if is_soft else nodes
    return search


def search_positions(search: SearchState, states: Ints) -> Ints:
    """Search each state independently, and return its ACTION, VALUE and IS_QUIET: (n, 3)."""
    results = np.empty((len(states), RESULT_SIZE), np.int64)
    with compile_notice(COMPILE_NOTICE):
        search_batch(search, states, results)
    return results


class AlphaBetaPlayer(Player):
    """A chess player that searches with an NNUE evaluation, up to a limit on nodes or time.

    With `ms`, its moves depend on the machine's speed, and its transposition table persists from
    move to move.
    """

    def __init__(self, game: Game, snapshot: Snapshot, nodes: int | None, ms: int | None) -> None:
        super().__init__(game)
        if not is_standard(game):
            raise RuntimeError("The search knows only standard chess.")
        self.checksum, self.nodes, self.ms = checksum(snapshot.weights), nodes, ms
        self._node_limit = nodes or (NO_LIMIT if ms else snapshot.nodes or 1)
        self.block_games = 2 * min(max(100_000 // self._node_limit, 1), 50)
        self._net = NNUEWeights.of(snapshot.weights, snapshot.architecture.hidden[0])
        self._search: SearchState | None = None
        self._persistent_search: SearchState | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_search": None, "_persistent_search": None}

    def can_play(self, game: Game) -> bool:
        return game.plays_like(self.game)

    def choose(self, turns: Turns) -> Ints:
        return self._decide(turns.states)[:, ACTION]

    def think(self, turn: Turns) -> Decision:
        (result,) = self._decide(turn.states)
        return Decision(int(result[ACTION]), float(expected_result(result[VALUE])))

    def close(self) -> None:
        self._search = self._persistent_search = None

    def prepare(self, state: Ints, searchmoves: Collection[int] = ()) -> SearchState:
        """Set up a search for `analyse`, of only `searchmoves` if given. `stop` can now end it."""
        if self._persistent_search is None:
            search_positions(
                allocate_search(self._net, 1), state[None]
            )  # compiling must not count as thinking
            self._persistent_search = allocate_search(self._net, NO_LIMIT)
            start_search(self._persistent_search, state)
            search_next_depth(self._persistent_search)
            clear_search(self._persistent_search)
        search = self._persistent_search
        search.counters[STOP] = False
        start_search(search, state)
        legal = search.moves[0, : search.counters[ROOT_MOVES]]
        if len(kept := legal[np.isin(legal, list(searchmoves))]):
            legal[: len(kept)], search.pv[0, 1] = kept, kept[0]
            search.counters[ROOT_MOVES] = len(kept)
        return search

    def analyse(
        self,
        search: SearchState,
        seconds: float = math.inf,
        nodes: int = NO_LIMIT,
        depth: int = NO_LIMIT,
        on_line: Callable[[SearchInfo], None] = lambda _: None,
        mate: int | None = None,
    ) -> SearchInfo:
        """Search until the first of these limits or of the player's own, and return the best line.

        `on_line` is called after each depth. With `mate`, the search ends on finding a mate in at
        most that many moves, or at a depth by which it should have.
        """
        target_score = math.inf
        if mate is not None:
            depth, target_score = (
                min(depth, 2 * mate + MATE_MARGIN),
                max(MATE - 2 * mate, MATE_IN_MAX_PLY),
            )
        counters, seconds = search.counters, min(seconds, (self.ms or math.inf) / 1_000)
        counters[NODE_LIMIT] = min(nodes, self.nodes or NO_LIMIT)
        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), self.stop)
        timer.start()
        try:
            while True:
                can_deepen, best = search_next_depth(search), search.pv[0]
                reached, score, searched = counters[[DEPTH, SCORE, NODES]].tolist()
                on_line(
                    line := SearchInfo(reached, score, searched, best[1 : best[0] + 1].tolist())
                )
                if not can_deepen or line.depth >= depth or line.score >= target_score:
                    return line
        finally:
            timer.cancel()
            timer.join()

    def new_game(self) -> None:
        """Clear the transposition table and the histories that earlier games have filled."""
        if search := self._persistent_search:
            clear_search(search)

    def stop(self) -> None:
        """End the current analysis. Any thread may call this."""
        if search := self._persistent_search:
            search.counters[STOP] = True

    def _decide(self, states: Ints) -> Ints:
        """Search each state, and return a row of results with its ACTION and VALUE."""
        if not self.ms:
            self._search = self._search or allocate_search(self._net, self._node_limit)
            return search_positions(self._search, states)
        results = np.zeros((len(states), RESULT_SIZE), np.int64)
        for state, result in zip(states, results, strict=True):
            line = self.analyse(self.prepare(state))
            result[ACTION], result[VALUE] = planes.move_to_action(state, line.moves[0]), line.score
        return results
