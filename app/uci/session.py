"""The UCI command loop. The search runs in a thread, so that commands are always read."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from importlib import metadata

import chess
import numpy as np

from sparring.core.errors import InputError
from sparring.core.seeds import derive
from sparring.envs.compiled.game import CompiledBatch, CompiledGame
from sparring.players.engines.nnue.evaluation import SCALE
from sparring.players.engines.nnue.player import AlphaBetaPlayer, SearchInfo
from sparring.players.engines.nnue.state import MATE, MATE_IN_MAX_PLY, SearchState
from sparring.players.player import Player, Turns
from sparring.uci.commands import (
    SEARCH_LIMITS,
    GoCommand,
    Position,
    decode_move,
    encode_move,
    split_command,
)

DEFAULT_OVERHEAD, MAX_OVERHEAD = 30, 10_000  # milliseconds
WARM_UP_MOVE = chess.Move.from_uci("e2e4")
MAX_VALUE = 0.999  # values are clipped to this before they become centipawns


class UciSession:
    """A UCI engine that plays the moves of a chess `Player`."""

    def __init__(self, player: Player, write_line: Callable[[str], None]) -> None:
        self._player, self._write_line, self._lock = player, write_line, threading.Lock()
        self._position: Position | None = None
        self._overhead, self._games, self._is_warm = DEFAULT_OVERHEAD, 0, False
        self._search_thread: threading.Thread | None = None
        self._may_answer = threading.Event()
        self._is_infinite = False

    def run(self, lines: Iterable[str]) -> None:
        """Handle commands until `quit`. At the end of the input, finish a limited search first."""
        try:
            for line in lines:
                command, *words = split_command(line)
                if command == "quit":
                    return
                try:
                    self._handle(command, words)
                except InputError as error:
                    self._send(f"info string {error}")
            if self._search_thread and not self._is_infinite:
                self._search_thread.join()
        finally:
            self._stop()
            self._player.close()

    def _handle(self, command: str, words: list[str]) -> None:
        match command:
            case "uci":
                self._send(f"id name Sparring {metadata.version('sparring')} {self._player.name}")
                self._send("id author the Sparring developers")
                limits = f"default {DEFAULT_OVERHEAD} min 0 max {MAX_OVERHEAD}"
                self._send(f"option name Move Overhead type spin {limits}")
                self._send("uciok")
            case "isready":
                self._warm_up()
                self._send("readyok")
            case "setoption":
                self._set_option(" ".join(words).lower())
            case "ucinewgame":
                self._stop()
                self._games += 1
                if isinstance(self._player, AlphaBetaPlayer):
                    self._player.new_game()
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

    def _set_option(self, text: str) -> None:
        value = text.removeprefix("name move overhead value ")
        if not (value.isdecimal() and len(value) < 9 and int(value) <= MAX_OVERHEAD):
            raise InputError(f"The only option is Move Overhead, from 0 to {MAX_OVERHEAD}.")
        self._overhead = int(value)

    def _warm_up(self) -> None:
        """Compile all that a move needs, once, so that it does not happen on the clock."""
        if not self._is_warm:
            self._is_warm, self._position = True, Position.read(["startpos"])
            move = decode_move(encode_move(WARM_UP_MOVE))  # to compile both conversions
            start = Position.read(["startpos", "moves", move.uci()])
            if isinstance(self._player, AlphaBetaPlayer):
                self._player.prepare(start.state)
            else:
                self._player.think(self._turn(start))

    def _go(self, words: list[str]) -> None:
        """Start a search in a thread, which sends `bestmove` when it ends."""
        position, player, began = self._position, self._player, time.perf_counter()
        if position is None or not any(position.board.legal_moves):
            self._send("bestmove 0000")
            return
        go = GoCommand.read(words, position.board)
        seconds = go.seconds(position.board.turn, self._overhead)
        is_limited = seconds < math.inf or any(key in go.numbers for key in SEARCH_LIMITS)
        self._is_infinite = go.waits_for_stop or not is_limited
        self._may_answer = may_answer = threading.Event()
        if not go.waits_for_stop:
            may_answer.set()
        if isinstance(player, AlphaBetaPlayer):
            search = player.prepare(position.state, [encode_move(move) for move in go.searchmoves])

        def answer() -> None:
            move = chess.Move.null()
            try:
                if isinstance(player, AlphaBetaPlayer):
                    move = self._analyse(
                        player, search, go, math.inf if go.waits_for_stop else seconds, began
                    )
                else:
                    move = self._think(position, began)
            except InputError as error:
                self._send(f"info string {error}")
            finally:
                may_answer.wait()
                self._send(f"bestmove {move}")

        self._search_thread = threading.Thread(target=answer, daemon=True)
        self._search_thread.start()

    def _analyse(
        self,
        player: AlphaBetaPlayer,
        search: SearchState,
        go: GoCommand,
        seconds: float,
        began: float,
    ) -> chess.Move:
        """Run the alpha-beta search, send `info` after each depth, and return the best move."""

        def report(line: SearchInfo) -> None:
            spent, plies = time.perf_counter() - began, MATE - abs(line.score)
            mate = f"mate {(plies + 1) // 2 * (1 if line.score > 0 else -1)}"
            score = mate if abs(line.score) >= MATE_IN_MAX_PLY else f"cp {line.score}"
            self._send(
                f"info depth {line.depth} score {score} "
                f"nodes {line.nodes} nps {line.nodes / spent:.0f} time {1_000 * spent:.0f} "
                f"pv {' '.join(decode_move(move).uci() for move in line.moves)}"
            )

        limits = {key: go.numbers[key] for key in SEARCH_LIMITS if key in go.numbers}
        return decode_move(player.analyse(search, seconds, on_line=report, **limits).moves[0])

    def _think(self, position: Position, began: float) -> chess.Move:
        """Return the move of a player that has a fixed search budget, and so ignores the clock."""
        decision = self._player.think(turn := self._turn(position))
        assert isinstance(turn.batch, CompiledBatch)
        name, score = turn.batch.game.action_name(position.state, decision.action), ""
        if decision.value is not None:
            log_odds = 2 * math.atanh(np.clip(decision.value, -MAX_VALUE, MAX_VALUE))
            score = f"score cp {SCALE * log_odds:.0f} "
        self._send(
            f"info depth 1 {score}time {1_000 * (time.perf_counter() - began):.0f} pv {name}"
        )
        return chess.Move.from_uci(name)

    def _turn(self, position: Position) -> Turns:
        assert isinstance(self._player.game, CompiledGame)
        batch = CompiledBatch(self._player.game, position.state[None])
        return Turns.of(batch, *batch.pending_decisions(), derive(self._player.seed, self._games))

    def _stop(self) -> None:
        """Stop any search, and wait until it has sent its `bestmove`."""
        if isinstance(self._player, AlphaBetaPlayer):
            self._player.stop()
        self._may_answer.set()
        if self._search_thread:
            self._search_thread.join()

    def _send(self, text: str) -> None:
        with self._lock:
            self._write_line(" ".join(text.splitlines()))
