"""Reading the two commands that have arguments: `position` and `go`."""

import itertools
import math
from typing import NamedTuple, Self

import chess
import numpy as np

from sparring.envs.arrays import Ints
from sparring.envs.chess import planes, rules
from sparring.envs.chess.fen import START, read_fen
from sparring.envs.chess.game import Chess
from sparring.envs.chess.position import PAWN, TURN, pack, unpack
from sparring.envs.errors import InputError
from sparring.envs.state import ENDING, MOVERS, SCORE

NUMBERS = ("wtime", "btime", "winc", "binc", "movestogo", "movetime", "nodes", "depth")
FLAGS = ("infinite", "ponder")
MOVES_LEFT = 25  # a guess, where the clock does not say
MOST_OF_CLOCK = 0.5


def packed(move: chess.Move) -> int:
    return pack(move.from_square, move.to_square, move.promotion - 1 if move.promotion else PAWN)


def unpacked(move: int) -> chess.Move:
    source, target, promotion = unpack(move)
    return chess.Move(source, target, promotion + 1 if promotion else None)


class Position(NamedTuple):
    board: chess.Board
    state: Ints
    """With the history. It goes on while there is a legal move, since a draw may not be claimed."""

    @classmethod
    def read(cls, words: list[str]) -> Self:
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
            rules.apply(state, np.full(2, planes.action_of(state, packed(move))), np.zeros(2))
            board.push(move)
        if any(board.legal_moves):
            state[MOVERS], state[ENDING], state[SCORE] = 1 << state[TURN], 0, 0
        return cls(board, state)


class Go(NamedTuple):
    numbers: dict[str, int]
    among: list[chess.Move]
    """The legal ones of `searchmoves`."""
    waits: bool
    """Whether the answer must wait for `stop` or `ponderhit`."""

    @classmethod
    def read(cls, words: list[str], board: chess.Board) -> Self:
        """What it does not understand is skipped, as the protocol asks."""
        numbers = {
            key: min(max(int(text), 0), 10**15)
            for key, text in itertools.pairwise(words)
            if key in NUMBERS and text.removeprefix("-").isdecimal() and len(text) < 100
        }
        among = [move for move in board.legal_moves if move.uci() in words]
        return cls(numbers, among, any(flag in words for flag in FLAGS))

    def seconds(self, turn: chess.Color, overhead: int) -> float:
        """For this move. `overhead` is the milliseconds that get lost on the way to the clock."""
        numbers, side = self.numbers, "w" if turn == chess.WHITE else "b"
        budget = float(numbers.get("movetime", math.inf))
        if f"{side}time" in numbers:
            left = max(numbers[f"{side}time"] - overhead, 0)
            share = left / (numbers.get("movestogo") or MOVES_LEFT) + numbers.get(f"{side}inc", 0)
            budget = min(budget, max(share - overhead, 0), MOST_OF_CLOCK * left)
        return budget / 1_000
