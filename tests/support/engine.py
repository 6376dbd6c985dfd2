"""A small UCI engine that plays the first legal move, and misbehaves when told to."""

import os
import subprocess
import sys
import time
from pathlib import Path

import chess

OPTIONS = """id name scripted
option name Fault type string default none
option name Setup type spin default 0 min 0 max 600000
option name After type spin default 0 min 0 max 500
option name Log File type string default <empty>
option name Child type check default false
option name UCI_Elo type spin default 1500 min 1000 max 2000
option name UCI_LimitStrength type check default false
uciok"""


def install(folder):
    """Copy this file into the folder as an executable, and return its path."""
    program = folder / "scripted engine"
    program.write_text(f"#!{sys.executable} -I\n{Path(__file__).read_text()}")
    program.chmod(0o755)
    return program


def answer(board, fault):
    if fault == "crash":
        os._exit(3)
    time.sleep({"hang": 600, "slow": 0.15}.get(fault, 0))
    first = min(move.uci() for move in board.legal_moves)
    return {"illegal": "e1e8", "null": "0000"}.get(fault, first)


def main():
    options, board, moves = {}, chess.Board(), 0
    print("Scripted engine, at your service", flush=True)
    for line in sys.stdin:
        command, *words = line.split()
        if command == "setoption":
            name, _, value = line.strip().removeprefix("setoption name ").partition(" value ")
            options[name] = value
            if name == "Child":  # it carries this program's name, by which tests find it
                subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)", __file__])
        elif command == "position":
            start, _, played = " ".join(words).partition(" moves ")
            board = chess.Board() if start == "startpos" else chess.Board(start[4:])
            for move in played.split():
                board.push_uci(move)
        if "Log File" in options:
            with Path(options["Log File"]).open("a") as log:
                log.write(line)
        if command in ("setoption", "ucinewgame"):  # milliseconds, as for clearing a large table
            time.sleep(int(options.get("Setup", 0)) / 1000)
        if command == "ucinewgame" and options.get("Fault") == "unready":
            time.sleep(600)
        if command == "quit":
            return
        if command == "go":
            moves += 1
            fault = options.get("Fault") if moves > int(options.get("After", 0)) else None
            print(f"info depth 1\nbestmove {answer(board, fault)}", flush=True)
        elif command in ("uci", "isready"):
            print(OPTIONS if command == "uci" else "readyok", flush=True)


if __name__ == "__main__":
    main()
