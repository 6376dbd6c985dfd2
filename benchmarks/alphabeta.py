"""Nodes a second of the champion's alpha-beta search on one core, with Stockfish's beside it.

A node is a position that the search enters, in the main search or among the captures after it. Both
search the same positions, from the champion's own game, for the same time. Their nodes are not
quite the same work: Stockfish's network is far larger.
"""

import contextlib
import itertools

import chess
import chess.engine

from benchmarks.timing import Work, pin_to_one_core, rates, reach
from sparring.players import load
from sparring.players.nnue.player import AlphaBetaPlayer
from sparring.players.uci.player import on_path
from sparring.uci.commands import Position, unpacked

TARGET, SECONDS, PLIES = 1_000_000, 0.1, 60
OURS = "Sparring"


def own_game(player: AlphaBetaPlayer) -> list[Position]:
    """Every sixth position."""
    words, positions = ["startpos", "moves"], []
    for _ in range(PLIES):
        positions.append(Position.read(words))
        line = player.analyse(player.prepare(positions[-1].state), nodes=20_000)
        words.append(unpacked(line.moves[0]).uci())
    return positions[::6]


def main() -> None:
    pin_to_one_core()
    player = load("champion", "chess")
    assert isinstance(player, AlphaBetaPlayer)
    ours, theirs = itertools.tee(itertools.cycle(own_game(player)))
    contenders: dict[str, Work] = {
        OURS: lambda: player.analyse(player.prepare(next(ours).state), SECONDS).nodes
    }
    with contextlib.ExitStack() as stack:
        if program := on_path("stockfish"):
            peer = stack.enter_context(chess.engine.SimpleEngine.popen_uci(program))
            limit = chess.engine.Limit(time=SECONDS)
            contenders[peer.id["name"]] = lambda: peer.analyse(next(theirs).board, limit)["nodes"]
        measured = rates(contenders, seconds=2)
    reach("Nodes a second of alpha-beta search in chess", measured, OURS, TARGET)


if __name__ == "__main__":
    main()
