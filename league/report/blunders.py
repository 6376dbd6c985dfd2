"""The positions in which players threw games away, as boards for the page."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparring.envs.compiled_batch import CompiledBatch
from sparring.envs.compiled_game import CompiledGame
from sparring.envs.drawing import Tile
from sparring.league.findings import Findings
from sparring.league.mistakes import Throw
from sparring.league.store import Store
from sparring.players.solved import move_grader

MOST_BOARDS = 12


class Blunder(NamedTuple):
    player: str
    times: int
    of: int
    """The games that the player threw away in all."""
    move: str
    better: list[str]
    cells: list[list[tuple[Tile, str]]]
    """Each with its class: `played`, `better`, or none."""


def blunders(store: Store, findings: Findings, names: Sequence[str]) -> list[Blunder]:
    """The commonest of each player, in the order of `names`, as far as there is room."""
    if findings.mistakes is None:
        return []
    throws = findings.mistakes.throws
    losers = {name: own for name in names if (own := throws.get(findings.entrants[name].id))}
    losers = dict(list(losers.items())[:MOST_BOARDS])
    return [
        _pictured(store, name, throw, times, own.total())
        for name, own in losers.items()
        for throw, times in own.most_common(MOST_BOARDS // len(losers))
    ]


def _pictured(store: Store, player: str, throw: Throw, times: int, of: int) -> Blunder:
    game, table, state = store.game, move_grader(store.game), np.array(throw.state)
    assert isinstance(game, CompiledGame)
    assert table is not None
    (results,), before = table.results(state[None]), np.array(game.tiles(state))
    better = np.flatnonzero(results == results.max()).tolist()

    # A move is shown in the cells that it changes.
    actions = np.array([throw.action, *better])
    batch = CompiledBatch(game, np.tile(state, (len(actions), 1)))
    batch.step(np.column_stack([actions, actions]))
    played, *others = ((np.array(game.tiles(s)) != before).any(axis=2) for s in batch.states)
    marks = np.select([played, np.any(others, axis=0)], ["played", "better"], "").tolist()
    rows = zip(game.tiles(batch.states[0]), marks, strict=True)
    move, *names = (game.action_name(state, action) for action in actions.tolist())
    return Blunder(player, times, of, move, names, [list(zip(*row, strict=True)) for row in rows])
