"""Benchmark of our alpha-beta search against Stockfish's, in nodes a second on one core.

A node is a position that the search enters, in the main search or the quiescence search. Both
search the same positions, from the champion's own game, for the same time. Their nodes are not
quite the same work: Stockfish's network is far larger.
"""

import contextlib
import itertools

import chess
import chess.engine

from benchmarks.timing import Work, pin_to_one_core, rates, reach
from sparring.players import load
from sparring.players.engines.nnue.player import AlphaBetaPlayer
from sparring.players.engines.uci.player import find_program
from sparring.uci.commands import Position, decode_move

TARGET, SECONDS, PLIES = 1_000_000, 0.1, 60
OURS = "Sparring"


def self_play_positions(player: AlphaBetaPlayer) -> list[Position]:
    """Return every sixth position of a game that the player plays against itself."""
    words, positions = ["startpos", "moves"], []
    for _ in range(PLIES):
        positions.append(Position.read(words))
        line = player.analyse(player.prepare(positions[-1].state), nodes=20_000)
        words.append(decode_move(line.moves[0]).uci())
    return positions[::6]


def main() -> None:
    pin_to_one_core()
    player = load("champion", "chess")
    assert isinstance(player, AlphaBetaPlayer)
    ours, theirs = itertools.tee(itertools.cycle(self_play_positions(player)))
    contenders: dict[str, Work] = {
        OURS: lambda: player.analyse(player.prepare(next(ours).state), SECONDS).nodes
    }
    with contextlib.ExitStack() as stack:
        if program := find_program("stockfish"):
            peer = stack.enter_context(chess.engine.SimpleEngine.popen_uci(program))
            limit = chess.engine.Limit(time=SECONDS)
            contenders[peer.id["name"]] = lambda: peer.analyse(next(theirs).board, limit)["nodes"]
        measured = rates(contenders, seconds=2)
    reach("Nodes a second of alpha-beta search in chess", measured, OURS, TARGET)


if __name__ == "__main__":
    main()
