"""The report's boards of the positions in which players made their losing moves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparring.envs.compiled.drawing import Tile
from sparring.envs.compiled.game import CompiledBatch, CompiledGame
from sparring.league.analysis.mistakes import LosingMove
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.report.sections.boards import board
from sparring.league.store.database import Store
from sparring.players.solvers import move_grader

MAX_BOARDS = 12


class Blunder(NamedTuple):
    """One losing move of a player, with the better moves and a picture of the board."""

    player: str
    times: int
    total: int
    """Number of games that the player threw away in all."""
    move: str
    better: list[str]
    cells: list[list[tuple[Tile, str]]]
    """The board's tiles, each with its CSS class: `played`, `better`, or none."""


def blunders(store: Store, summary: LeagueSummary, names: Sequence[str]) -> list[Blunder]:
    """Return each player's commonest losing moves, in the order of `names`, up to MAX_BOARDS."""
    if summary.mistakes is None:
        return []
    by_player = summary.mistakes.losing_moves
    losers = {
        name: counts for name in names if (counts := by_player.get(summary.entrants[name].id))
    }
    losers = dict(list(losers.items())[:MAX_BOARDS])
    return [
        _blunder(store, name, losing, times, counts.total())
        for name, counts in losers.items()
        for losing, times in counts.most_common(MAX_BOARDS // len(losers))
    ]


def _blunder(store: Store, player: str, losing: LosingMove, times: int, total: int) -> Blunder:
    game, grader, state = store.game, move_grader(store.game), np.array(losing.state)
    assert isinstance(game, CompiledGame)
    assert grader is not None
    (results,), before = grader.results(state[None]), np.array(board(game, state))
    better = np.flatnonzero(results == results.max()).tolist()

    # A move is shown in the cells that it changes.
    actions = np.array([losing.action, *better])
    batch = CompiledBatch(game, np.tile(state, (len(actions), 1)))
    batch.step(np.column_stack([actions, actions]))
    played, *others = ((np.array(board(game, s)) != before).any(axis=2) for s in batch.states)
    marks = np.select([played, np.any(others, axis=0)], ["played", "better"], "").tolist()
    rows = zip(board(game, batch.states[0]), marks, strict=True)
    move, *names = (game.action_name(state, action) for action in actions.tolist())
    return Blunder(
        player, times, total, move, names, [list(zip(*row, strict=True)) for row in rows]
    )
