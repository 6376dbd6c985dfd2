"""How often players of the example's Connect Four err in solved positions.

    python -m benchmarks.connect_four POSITIONS.csv PLAYER...

The file has the columns `set`, `moves` and `best`. The last two are strings of columns from 0: the
moves that lead to a position, and those that keep its win, draw or loss.
"""

import csv
import sys
from pathlib import Path

import numpy as np

from sparring.envs.compiled.game import CompiledBatch, CompiledGame
from sparring.envs.registry import find_game
from sparring.players import load
from sparring.players.player import Turns

GAME = f"{Path(__file__).parents[1]}/examples/connect_four.py:ConnectFour"


def turns_after(game: CompiledGame, lines: list[str]) -> Turns:
    """Return the turn that follows each line of moves."""
    batch, lengths = game.batch(np.zeros(len(lines), np.int64)), np.array(list(map(len, lines)))
    states = batch.states.copy()
    for step in range(lengths.max()):
        columns = np.array([int(line[step : step + 1] or 0) for line in lines])
        batch.step(np.column_stack([columns, columns]))
        states[lengths == step + 1] = batch.states[lengths == step + 1]
    rows, seats = (batch := CompiledBatch(game, states)).pending_decisions()
    assert len(rows) == len(lines), "some line ends the game"
    return Turns.of(batch, rows, seats, rows)


def main(positions: str, *players: str) -> None:
    rows, game = list(csv.DictReader(Path(positions).read_text().splitlines())), find_game(GAME)
    assert isinstance(game, CompiledGame)
    turns = turns_after(game, [row["moves"] for row in rows])
    sets = np.array([row["set"] for row in rows])
    for spec in players:
        chosen = zip(load(spec, game).choose(turns), rows, strict=True)
        errs = np.array([str(action) not in row["best"] for action, row in chosen])
        by_set = (f"{name} {errs[sets == name].mean():.1%}" for name in dict.fromkeys(sets))
        print(f"{spec}: {errs.mean():.2%} of {len(errs):,} ({', '.join(by_set)})")
        print(f"  even rows {errs[::2].mean():.2%}, odd rows {errs[1::2].mean():.2%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
