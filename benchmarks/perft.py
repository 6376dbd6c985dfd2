"""Benchmark of chess move generation (perft) against Stockfish's, on one core.

Both count the last ply's moves without making them.
"""

import subprocess

from benchmarks.timing import compare, pin_to_one_core, rates
from sparring.envs.games.chess.fen import START
from sparring.envs.games.chess.perft import perft
from sparring.players.engines.uci.player import find_program

KIWIPETE = "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1"
DEPTHS = {START: 6, KIWIPETE: 5}
NODES = 119_060_324 + 193_690_690


def ours() -> int:
    nodes = sum(perft(fen, depth) for fen, depth in DEPTHS.items())
    assert nodes == NODES
    return nodes


def theirs(engine: subprocess.Popen[str]) -> int:
    nodes = 0
    for fen, depth in DEPTHS.items():
        print(f"position fen {fen}\ngo perft {depth}", file=engine.stdin, flush=True)
        nodes += int(next(line for line in engine.stdout if "Nodes" in line).split()[-1])
    assert nodes == NODES
    return nodes


def main() -> None:
    pin_to_one_core()
    program = find_program("stockfish")
    if program is None:
        print(f"Perft nodes a second: {rates({'ours': ours}, seconds=1)['ours']:,.0f}")
        print("  No comparison: there is no stockfish on the PATH or in /usr/games.\n")
        return
    with subprocess.Popen(
        program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as engine:
        name = engine.stdout.readline().partition(" by ")[0]
        measured = rates({"Sparring": ours, name: lambda: theirs(engine)}, seconds=1)
    compare("Perft nodes a second", measured, "Sparring", target=0.25)


if __name__ == "__main__":
    main()
