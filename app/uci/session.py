"""The conversation with a GUI. A thread does the thinking, so that commands are always heard."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from importlib import metadata

import chess
import numpy as np

from sparring.envs.compiled_batch import CompiledBatch
from sparring.envs.compiled_game import CompiledGame
from sparring.envs.errors import InputError
from sparring.envs.seeds import derive
from sparring.players.nnue.evaluation import SCALE
from sparring.players.nnue.frames import MATE, WON, Search
from sparring.players.nnue.player import NO_LIMIT, AlphaBetaPlayer, Line
from sparring.players.player import Player, Turns
from sparring.uci.commands import Go, Position, packed, unpacked

OVERHEAD, MOST_OVERHEAD = 30, 10_000  # milliseconds
FIRST_MOVE = chess.Move.from_uci("e2e4")
SUREST = 0.999  # a value beyond which is given as this


class Session:
    def __init__(self, player: Player, say: Callable[[str], None]) -> None:
        self._player, self._say, self._lock = player, say, threading.Lock()
        self._position: Position | None = None
        self._overhead, self._games, self._is_warm = OVERHEAD, 0, False
        self._thinker: threading.Thread | None = None
        self._may_answer = threading.Event()
        self._is_endless = False

    def run(self, lines: Iterable[str]) -> None:
        """Until `quit`. At the end of the input, a search that has a limit is first finished."""
        try:
            for line in lines:
                command, *words = line.split() or [""]
                if command == "quit":
                    return
                try:
                    self._obey(command, words)
                except InputError as error:
                    self._tell(f"info string {error}")
            if self._thinker and not self._is_endless:
                self._thinker.join()
        finally:
            self._stop()
            self._player.close()

    def _obey(self, command: str, words: list[str]) -> None:
        match command:
            case "uci":
                self._tell(f"id name Sparring {metadata.version('sparring')} {self._player.name}")
                self._tell("id author the Sparring developers")
                limits = f"default {OVERHEAD} min 0 max {MOST_OVERHEAD}"
                self._tell(f"option name Move Overhead type spin {limits}")
                self._tell("uciok")
            case "isready":
                self._warm_up()
                self._tell("readyok")
            case "setoption":
                self._set(" ".join(words).lower())
            case "ucinewgame":
                self._stop()
                self._games += 1
                if isinstance(self._player, AlphaBetaPlayer):
                    self._player.forget()
            case "position":
                self._warm_up()
                self._position = None  # so that after a bad one, no move is made for the old one
                self._position = Position.read(words)
            case "go":
                self._warm_up()
                self._stop()
                self._go(words)
            case "stop" | "ponderhit":
                self._stop()
            case "" | "debug" | "register":
                pass
            case _:
                raise InputError(f"Unknown command {command[:20]!r}.")

    def _set(self, text: str) -> None:
        value = text.removeprefix("name move overhead value ")
        if not (value.isdecimal() and len(value) < 9 and int(value) <= MOST_OVERHEAD):
            raise InputError(f"The only option is Move Overhead, from 0 to {MOST_OVERHEAD}.")
        self._overhead = int(value)

    def _warm_up(self) -> None:
        """Compiling must not happen on the clock."""
        if not self._is_warm:
            self._is_warm, self._position = True, Position.read(["startpos"])
            move = unpacked(packed(FIRST_MOVE))  # which compiles both
            start = Position.read(["startpos", "moves", move.uci()])
            if isinstance(self._player, AlphaBetaPlayer):
                self._player.prepare(start.state)
            else:
                self._player.think(self._turn(start))

    def _go(self, words: list[str]) -> None:
        position, player, began = self._position, self._player, time.perf_counter()
        if position is None or not any(position.board.legal_moves):
            self._tell("bestmove 0000")
            return
        go = Go.read(words, position.board)
        seconds = go.seconds(position.board.turn, self._overhead)
        self._is_endless = go.waits or (
            seconds == math.inf and not {"nodes", "depth"} & {*go.numbers}
        )
        self._may_answer = may_answer = threading.Event()
        if not go.waits:
            may_answer.set()
        if isinstance(player, AlphaBetaPlayer):
            search = player.prepare(position.state, [packed(move) for move in go.among])

        def answer() -> None:
            move = chess.Move.null()
            try:
                if isinstance(player, AlphaBetaPlayer):
                    move = self._analyse(
                        player, search, go, math.inf if go.waits else seconds, began
                    )
                else:
                    move = self._ask(position, began)
            except InputError as error:
                self._tell(f"info string {error}")
            finally:
                may_answer.wait()
                self._tell(f"bestmove {move}")

        self._thinker = threading.Thread(target=answer, daemon=True)
        self._thinker.start()

    def _analyse(
        self, player: AlphaBetaPlayer, search: Search, go: Go, seconds: float, began: float
    ) -> chess.Move:
        def report(line: Line) -> None:
            spent, plies = time.perf_counter() - began, MATE - abs(line.score)
            mate = f"mate {(plies + 1) // 2 * (1 if line.score > 0 else -1)}"
            score = mate if abs(line.score) >= WON else f"cp {line.score}"
            self._tell(
                f"info depth {line.depth} score {score} "
                f"nodes {line.nodes} nps {line.nodes / spent:.0f} time {1_000 * spent:.0f} "
                f"pv {' '.join(unpacked(move).uci() for move in line.moves)}"
            )

        limits = go.numbers.get("nodes", NO_LIMIT), go.numbers.get("depth", NO_LIMIT)
        return unpacked(player.analyse(search, seconds, *limits, report).moves[0])

    def _ask(self, position: Position, began: float) -> chess.Move:
        """A player that has a fixed effort."""
        thought = self._player.think(turn := self._turn(position))
        assert isinstance(turn.batch, CompiledBatch)
        name, score = turn.batch.game.action_name(position.state, thought.action), ""
        if thought.value is not None:
            log_odds = 2 * math.atanh(np.clip(thought.value, -SUREST, SUREST))
            score = f"score cp {SCALE * log_odds:.0f} "
        self._tell(
            f"info depth 1 {score}time {1_000 * (time.perf_counter() - began):.0f} pv {name}"
        )
        return chess.Move.from_uci(name)

    def _turn(self, position: Position) -> Turns:
        assert isinstance(self._player.game, CompiledGame)
        batch = CompiledBatch(self._player.game, position.state[None])
        return Turns.of(batch, *batch.waiting(), derive(self._player.seed, self._games))

    def _stop(self) -> None:
        if isinstance(self._player, AlphaBetaPlayer):
            self._player.stop()
        self._may_answer.set()
        if self._thinker:
            self._thinker.join()

    def _tell(self, text: str) -> None:
        with self._lock:
            self._say(" ".join(text.splitlines()))
