"""One stored game as the JSON that the report's viewer steps through."""

import functools
import itertools
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from sparring.core.errors import InputError
from sparring.envs.compiled.drawing import Tile
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.display import Display, Picture
from sparring.envs.game import Game
from sparring.envs.games.chess import notation
from sparring.envs.openspiel.game import SpielGame, is_installed
from sparring.envs.wrappers import rllib_registry
from sparring.envs.wrappers.trials.common import follows_seed
from sparring.envs.wrappers.trials.forking import compute_in_child, receive
from sparring.league.analysis.mistakes import MoveGrades, grader_of
from sparring.league.analysis.replays import Position, display_at_start, replay_on
from sparring.league.report.sections.boards import board
from sparring.league.store.database import Store
from sparring.league.store.games import StoredGame

MAX_MOVES, MAX_IMAGE_MOVES = 600, 60  # the last ones, of a longer game
MAX_CHARACTERS, MAX_IMAGE_BYTES = 100_000, 400_000  # of one game's positions
DRAWING_SECONDS = 20.0  # for one game that runs a user's code

NOT_DRAWN = "they are drawn when a run or a tournament ends. Resume this one to draw them."
NO_REPLAY = "the game does not go the same way again from its seed."
STUCK = "its code crashed, or took too long to draw them."


def viewer_data(store: Store, label: str, game: StoredGame) -> dict[str, Any]:
    """Return the game's moves with a picture for each, or with the reason why it has none."""
    drawn = store.annotation(game, functools.partial(_drawn, store, game))
    return {"title": f"{label}, {game.ending}"} | (drawn or _undrawn(game, NOT_DRAWN))


def _undrawn(game: StoredGame, reason: str) -> dict[str, Any]:
    moves = [f"{n}. action {action}" for n, action in enumerate(game.moves, 1)]
    return {"moves": moves[-MAX_MOVES:], "length": len(moves), "why_undrawn": reason}


def _drawn(store: Store, game: StoredGame, rules: Game) -> dict[str, Any]:
    if isinstance(rules, SpielGame) and not is_installed():
        return _undrawn(game, "OpenSpiel is not installed.")
    if not follows_seed(rules):
        return _undrawn(game, NO_REPLAY)
    if store.is_users_game:
        data = _in_child(rules, game)
    else:
        data = _pictures(display_at_start(rules, game), game)
    if grader := grader_of(store, rules):
        (mistakes,), _, (losing_step,), _ = MoveGrades.of(store, grader, [game])
        skipped = data["length"] - len(data["moves"])
        for step in np.flatnonzero(mistakes[skipped:]):
            data["moves"][step] += "??" if skipped + step == losing_step else "?"
        data["opens_at"] = max(int(losing_step) + 1 - skipped, 0)
    return data


def _in_child(rules: Game, game: StoredGame) -> dict[str, Any]:
    """Draw in a child process, where a user's code cannot cost the run its report."""
    start = functools.cache(functools.partial(display_at_start, rules, game))
    if rules.name.startswith(rllib_registry.PREFIX):  # a forked child cannot ask Ray for a creator
        try:
            start()
        except InputError as error:
            return _undrawn(game, str(error))

    def draw() -> Iterator[dict[str, Any]]:
        try:
            yield _pictures(start(), game)
        except InputError as error:
            yield _undrawn(game, str(error))

    with compute_in_child(draw(), DRAWING_SECONDS) as child:
        return next(receive(child, DRAWING_SECONDS), None) or _undrawn(game, STUCK)


def _pictures(display: Display, game: StoredGame) -> dict[str, Any]:
    """Return the last moves, and the positions before them and after each."""
    rules, batch = display.game, display.batch
    kept: deque[tuple[int, Position, Picture]] = deque(maxlen=MAX_MOVES + 1)
    moves_shown, actions_left = MAX_MOVES, len(game.moves)
    for number, position in enumerate(replay_on(display, game)):
        if not number or actions_left <= moves_shown * (rules.seats if rules.simultaneous else 1):
            picture = _picture(display)
            kept.append((number, position, picture))
            moves_shown = MAX_IMAGE_MOVES if picture.image else MAX_MOVES
        actions_left -= int(np.count_nonzero(batch.legal_counts))
    if batch.failures:
        raise InputError(batch.failures[0])
    if not _went_alike(display, game, actions_left):
        raise InputError(NO_REPLAY)
    if len(kept) > 1 and kept[1][0] != kept[0][0] + 1:
        kept.popleft()  # the start, which was drawn only to see what kind of picture it is

    limit = MAX_IMAGE_BYTES if kept[0][2].image else MAX_CHARACTERS
    size = sum(len(picture.text or picture.image or "") for *_, picture in kept)
    while size > limit and len(kept) > 2:
        *_, dropped = kept.popleft()
        size -= len(dropped.text or dropped.image or "")
    numbers, positions, pictures = zip(*kept, strict=True)
    data = {"moves": _move_names(rules, numbers, positions), "length": numbers[-1]}
    if all(picture.tiles for picture in pictures):
        return data | _frames([picture.tiles for picture in pictures])
    if all(picture.image for picture in pictures):
        return data | {"images": [picture.image for picture in pictures]}
    return data | {"texts": [picture.text or "" for picture in pictures]}


def _picture(display: Display) -> Picture:
    if isinstance(display.game, CompiledGame):
        return board(display.game, display.batch.states[0])
    return display.position()


def _went_alike(display: Display, game: StoredGame, actions_left: int) -> bool:
    """Return whether a replay in a user's environment came to the end that was recorded."""
    batch = display.batch
    if isinstance(display.game, CompiledGame | SpielGame) or game.ending not in batch.game.endings:
        return True
    is_paid_alike = game.returns is None or np.allclose(batch.returns[0], game.returns)
    return bool(batch.over[0]) and not actions_left and is_paid_alike


def _move_names(rules: Game, numbers: Any, positions: Any) -> list[str]:
    first, *later = positions
    if not notation.is_standard(rules):
        names = (f"action {p.move}" if p.move.isdecimal() else p.move for p in later)
        return [f"{number}. {name}" for number, name in zip(numbers[1:], names, strict=True)]
    legal = (position.move for position in later if position.legal)
    written = iter(notation.algebraic(rules.fen_of(first.state), legal))
    return [next(written) if p.legal else f"{p.move} (illegal)" for p in later]


def _frames(boards: list[list[list[Tile]]]) -> dict[str, Any]:
    """Return a frame for each board: the changed cells, with indices into `tiles`."""
    if len({(len(rows), len(rows[0])) for rows in boards}) > 1:
        raise InputError("its board changes its size.")
    palette: dict[tuple[Any, ...], int] = {}
    frames, shown = [], dict[int, Any]()
    for rows in boards:
        cells = {cell: tile[:3] for cell, tile in enumerate(itertools.chain(*rows))}
        changed = {cell: tile for cell, tile in cells.items() if shown.get(cell) != tile}
        frames.append([[cell, palette.setdefault(t, len(palette))] for cell, t in changed.items()])
        shown = cells
    return {"frames": frames, "columns": len(boards[0][0]), "tiles": list(palette)}
