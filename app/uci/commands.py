"""Parsing UCI commands, and the arguments of `position` and `go`, with time management."""

import itertools
import math
from typing import NamedTuple, Self

import chess
import numpy as np

from sparring.core.arrays import Ints
from sparring.core.errors import InputError
from sparring.envs.games.chess import planes, rules
from sparring.envs.games.chess.fen import START, read_fen
from sparring.envs.games.chess.game import Chess
from sparring.envs.games.chess.position import PAWN, TURN, pack_move, unpack_move
from sparring.envs.state import ENDING, MOVERS, SCORE

COMMANDS = {
    *("uci", "debug", "isready", "setoption", "register", "ucinewgame"),
    *("position", "go", "stop", "ponderhit", "quit"),
}
SEARCH_LIMITS = ("nodes", "depth", "mate")
NUMERIC_ARGUMENTS = ("wtime", "btime", "winc", "binc", "movestogo", "movetime", *SEARCH_LIMITS)
FLAGS = ("infinite", "ponder")
DEFAULT_MOVES_TO_GO = 25  # a guess, where the clock does not say
MAX_CLOCK_FRACTION = 0.5


def split_command(line: str) -> list[str]:
    """Return a line's words from its first known command on, or all of them if it has none."""
    words = line.split() or [""]
    return list(itertools.dropwhile(lambda word: word not in COMMANDS, words)) or words


def encode_move(move: chess.Move) -> int:
    """Convert a python-chess move to the engine's packed integer."""
    return pack_move(
        move.from_square, move.to_square, move.promotion - 1 if move.promotion else PAWN
    )


def decode_move(move: int) -> chess.Move:
    """Convert the engine's packed integer to a python-chess move."""
    source, target, promotion = unpack_move(move)
    return chess.Move(source, target, promotion + 1 if promotion else None)


class Position(NamedTuple):
    """A position that the GUI has set, as a python-chess board and as the game's flat state."""

    board: chess.Board
    state: Ints
    """The state, with its history. It is not over while a move is legal: draws may go unclaimed."""

    @classmethod
    def read(cls, words: list[str]) -> Self:
        """Parse the arguments of `position`."""
        start = list(itertools.takewhile("moves".__ne__, words))
        if start != ["startpos"] and start[:1] != ["fen"]:
            raise InputError("position needs startpos, or fen and a FEN.")
        read_fen(fen := " ".join(start[1:]) if start[0] == "fen" else START)
        (state,) = Chess(fen=fen, max_plies=None).batch(np.zeros(1, np.int64)).states
        board = chess.Board(Chess().fen_of(state))
        for word in words[len(start) + 1 :]:
            try:
                move = board.parse_uci(word)
            except ValueError:
                move = chess.Move.null()
            if not move:
                raise InputError(f"{word[:20]!r} is not a legal move in {board.fen()}.")
            rules.apply(
                state, np.full(2, planes.move_to_action(state, encode_move(move))), np.zeros(2)
            )
            board.push(move)
        if any(board.legal_moves):
            state[MOVERS], state[ENDING], state[SCORE] = 1 << state[TURN], 0, 0
        return cls(board, state)


class GoCommand(NamedTuple):
    """The arguments of a `go` command."""

    numbers: dict[str, int]
    """The clocks and the search limits that were given, by their UCI names."""
    searchmoves: list[chess.Move]
    """Legal moves to which the search is restricted, if any."""
    waits_for_stop: bool
    """True if `bestmove` must wait for `stop` or `ponderhit`."""

    @classmethod
    def read(cls, words: list[str], board: chess.Board) -> Self:
        """Parse the arguments of `go`. Unknown words are skipped, as the protocol asks."""
        numbers = {
            key: min(max(int(text), 0), 10**15)
            for key, text in itertools.pairwise(words)
            if key in NUMERIC_ARGUMENTS and text.removeprefix("-").isdecimal() and len(text) < 100
        }
        searchmoves = [move for move in board.legal_moves if move.uci() in words]
        return cls(numbers, searchmoves, any(flag in words for flag in FLAGS))

    def seconds(self, turn: chess.Color, overhead: int) -> float:
        """Return the seconds to spend on this move.

        `overhead` is the milliseconds that get lost on the way to the GUI's clock.
        """
        numbers, side = self.numbers, "w" if turn == chess.WHITE else "b"
        budget = float(numbers.get("movetime", math.inf))
        if f"{side}time" in numbers:
            left = max(numbers[f"{side}time"] - overhead, 0)
            share = left / (numbers.get("movestogo") or DEFAULT_MOVES_TO_GO) + numbers.get(
                f"{side}inc", 0
            )
            budget = min(budget, max(share - overhead, 0), MAX_CLOCK_FRACTION * left)
        return budget / 1_000
