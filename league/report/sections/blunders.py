"""The report's boards of the positions in which players made their losing moves."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.envs.compiled.game import CompiledBatch, CompiledGame
from sparring.envs.game import Game
from sparring.league.analysis.mistakes import LosingMove, grader_of
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.report.sections.boards import board
from sparring.league.store.database import Store

MAX_BOARDS = 12


def blunders(store: Store, summary: LeagueSummary, names: Sequence[str]) -> list[dict[str, Any]]:
    """Return each player's commonest losing moves, in the order of `names`, up to MAX_BOARDS."""
    if summary.mistakes is None:
        return []
    by_player = summary.mistakes.losing_moves
    losers = {
        name: counts for name in names if (counts := by_player.get(summary.entrants[name].id))
    }
    losers = dict(list(losers.items())[:MAX_BOARDS])
    return [
        {"player": name, "times": times, "total": counts.total(), **shown}
        for name, counts in losers.items()
        for losing, times in counts.most_common(MAX_BOARDS // len(losers))
        if (shown := store.annotation(losing, functools.partial(_shown, store, losing)))
    ]


def _shown(store: Store, losing: LosingMove, game: Game) -> dict[str, Any]:
    """Return the move and the better ones, with the board's `cells` or the position's `text`."""
    grader, state = grader_of(store, game), np.array(losing.state)
    assert isinstance(game, CompiledGame)
    assert grader is not None
    (results,) = grader.results(state[None])
    actions = np.array([losing.action, *np.flatnonzero(results == results.max())])
    batch = CompiledBatch(game, np.tile(state, (len(actions), 1)))
    batch.step(np.column_stack([actions, actions]))
    move, *better = map(str, actions)
    with contextlib.suppress(Exception):  # of the user's drawing, which the viewer reports
        before, *after = (board(game, each) for each in (state, *batch.states))
        move, *better = (str(game.action_name(state, a)) for a in actions.tolist())
        if not (before.tiles and after[0].tiles):
            return {"move": move, "better": better, "text": before.text}
        # A move is shown in the cells that it changes.
        played, *others = (_changed(before.tiles, each.tiles) for each in after)
        marks = np.select([played, np.any(others, axis=0)], ["played", "better"], "").tolist()
        cells = [list(zip(*row, strict=True)) for row in zip(after[0].tiles, marks, strict=True)]
        return {"move": move, "better": better, "cells": cells}
    return {"move": move, "better": better}


def _changed(before: Any, after: Any) -> list[list[bool]]:
    rows = zip(before, after, strict=True)
    return [[old[:3] != new[:3] for old, new in zip(*row, strict=True)] for row in rows]
