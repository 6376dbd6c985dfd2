"""The player that a snapshot of such a network becomes."""

import math
import threading
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparring.envs.arrays import Floats, Ints
from sparring.envs.chess import planes
from sparring.envs.chess.notation import is_standard
from sparring.envs.compiled import announcing
from sparring.envs.game import Game
from sparring.players.nnue import frames
from sparring.players.nnue.evaluation import SCALE, Evaluator
from sparring.players.nnue.frames import Search
from sparring.players.nnue.search import ACTION, FINDINGS, VALUE, begin, deepen, forget, search_each
from sparring.players.player import Player, Thought, Turns
from sparring.players.snapshot import Snapshot
from sparring.players.storage import checksum

MOST_ENTRIES = 2**21  # of 16 bytes
NO_LIMIT = 2**62
NOTICE = "Compiling the chess search. This happens once, and takes under a minute."


class Line(NamedTuple):
    """What a search has found so far."""

    depth: int
    score: int
    nodes: int
    moves: list[int]
    """As `envs.chess.position` packs them."""


def expected_result(scores: ArrayLike) -> Floats:
    """From -1 to +1."""
    results: Floats = np.tanh(np.divide(scores, 2 * SCALE))
    return results


def room_for(net: Evaluator, nodes: int) -> Search:
    search = Search.of(net, min(4 * nodes, MOST_ENTRIES))
    search.tally[frames.NODE_LIMIT] = nodes
    return search


def findings(search: Search, states: Ints) -> Ints:
    """(n, FINDINGS)."""
    found = np.empty((len(states), FINDINGS), np.int64)
    with announcing(NOTICE):
        search_each(search, states, found)
    return found


class AlphaBetaPlayer(Player):
    """With `ms`, its moves depend on the machine's speed, and its table lasts from move to move."""

    def __init__(self, game: Game, snapshot: Snapshot, nodes: int | None, ms: int | None) -> None:
        super().__init__(game)
        if not is_standard(game):
            raise RuntimeError("The search knows only standard chess.")
        self.checksum, self.nodes, self.ms = checksum(snapshot.weights), nodes, ms
        self._usual_nodes = nodes or (NO_LIMIT if ms else snapshot.nodes or 1)
        self.block_games = 2 * min(max(100_000 // self._usual_nodes, 1), 50)
        self._net = Evaluator.of(snapshot.weights, snapshot.architecture.hidden[0])
        self._search: Search | None = None
        self._lasting: Search | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_search": None, "_lasting": None}

    def can_play(self, game: Game) -> bool:
        return game.plays_like(self.game)

    def choose(self, turns: Turns) -> Ints:
        return self._decide(turns.states)[:, ACTION]

    def think(self, turn: Turns) -> Thought:
        (found,) = self._decide(turn.states)
        return Thought(int(found[ACTION]), float(expected_result(found[VALUE])))

    def close(self) -> None:
        self._search = self._lasting = None

    def prepare(self, state: Ints, among: Collection[int] = ()) -> Search:
        """Set up for `analyse`, if need be of only some of the moves. Then `stop` can end it."""
        if self._lasting is None:
            findings(room_for(self._net, 1), state[None])  # compiling must not count as thinking
            self._lasting = room_for(self._net, NO_LIMIT)
            begin(self._lasting, state)
            deepen(self._lasting)
            forget(self._lasting)
        search = self._lasting
        search.tally[frames.STOP] = False
        begin(search, state)
        legal = search.moves[0, : search.tally[frames.ROOT_MOVES]]
        if len(kept := legal[np.isin(legal, list(among))]):
            legal[: len(kept)], search.lines[0, 1] = kept, kept[0]
            search.tally[frames.ROOT_MOVES] = len(kept)
        return search

    def analyse(
        self,
        search: Search,
        seconds: float = math.inf,
        nodes: int = NO_LIMIT,
        depth: int = NO_LIMIT,
        on_line: Callable[[Line], None] = lambda _: None,
    ) -> Line:
        """Up to the first of these limits and of its own. `on_line` hears of each depth."""
        tally, seconds = search.tally, min(seconds, (self.ms or math.inf) / 1_000)
        tally[frames.NODE_LIMIT] = min(nodes, self.nodes or NO_LIMIT)
        alarm = threading.Timer(min(seconds, threading.TIMEOUT_MAX), self.stop)
        alarm.start()
        try:
            while True:
                goes_on, best = deepen(search), search.lines[0]
                reached, score, spent = tally[[frames.DEPTH, frames.SCORE, frames.NODES]].tolist()
                on_line(line := Line(reached, score, spent, best[1 : best[0] + 1].tolist()))
                if not goes_on or line.depth >= depth:
                    return line
        finally:
            alarm.cancel()
            alarm.join()

    def forget(self) -> None:
        """What the lasting search has learned from other games."""
        if search := self._lasting:
            forget(search)

    def stop(self) -> None:
        """From any thread."""
        if search := self._lasting:
            search.tally[frames.STOP] = True

    def _decide(self, states: Ints) -> Ints:
        if not self.ms:
            self._search = self._search or room_for(self._net, self._usual_nodes)
            return findings(self._search, states)
        found = np.zeros((len(states), FINDINGS), np.int64)
        for state, own in zip(states, found, strict=True):
            line = self.analyse(self.prepare(state))
            own[ACTION], own[VALUE] = planes.action_of(state, line.moves[0]), line.score
        return found
