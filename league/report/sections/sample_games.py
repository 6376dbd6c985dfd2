"""The report's sample of one player's games, as data for its game viewer."""

import itertools
from collections import deque
from typing import Any

import numpy as np

from sparring.envs.compiled.drawing import Tile
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.games.chess import notation
from sparring.envs.openspiel.game import SpielGame, is_installed
from sparring.league.analysis.mistakes import MoveGrades
from sparring.league.analysis.replays import replay
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.export import RESULTS
from sparring.league.matches.blocks import result_of
from sparring.league.ratings.scores import readable_score
from sparring.league.report.sections.boards import board
from sparring.league.store.database import Store
from sparring.league.store.games import StoredGame
from sparring.players.solvers import move_grader

MAX_SAMPLES = 6
MAX_OPPONENTS, MAX_ROUNDS = 8, 200  # that are searched for samples of each result
MAX_MOVES = 600  # the last ones, of a longer game
MAX_CHARACTERS = 100_000  # of the positions of one game that is shown as text

Labelled = list[tuple[str, StoredGame]]


def sample_games(store: Store, summary: LeagueSummary, lead: str) -> list[dict[str, Any]]:
    """Return a few games of the player named `lead`, as the JSON that report.js reads."""
    pick = _samples_by_result if summary.fit else _samples_by_score
    return [viewer_data(store, label, game) for label, game in pick(store, summary, lead)]


def viewer_data(store: Store, label: str, game: StoredGame) -> dict[str, Any]:
    """Return one game as the JSON that report.js reads."""
    sample: dict[str, Any] = {"title": f"{label}, {game.ending}"}
    if isinstance(store.game, CompiledGame):
        return _annotated(store, game, sample | _frames(store.game, game))
    if isinstance(store.game, SpielGame) and is_installed():
        return sample | _texts(store.game, game)
    # Writing a report runs none of a user's code.
    moves = [f"{n}. action {action}" for n, action in enumerate(game.moves, 1)]
    return sample | {"moves": moves[-MAX_MOVES:], "length": len(moves)}


def _samples_by_result(store: Store, summary: LeagueSummary, lead: str) -> Labelled:
    """Return a win, a draw and a loss in each match, if any, from the strongest opponents on."""
    lead_id, names = summary.entrants[lead].id, list(summary.entrants)
    ranks = {summary.entrants[p.name].id: n for n, p in enumerate(summary.standings.players)}
    matches = [m for m in store.matches().values() if lead_id in m and len(set(m)) > 1]
    matches.sort(key=lambda match: sum(ranks.get(player, len(ranks)) for player in match))
    chosen: Labelled = []
    for match in matches[:MAX_OPPONENTS]:
        by_result: dict[int, tuple[str, StoredGame]] = {}
        for game in store.games(match, MAX_ROUNDS):
            returns = game.returns or (game.score, 0)
            outcome = (
                ", ".join(map(readable_score, returns)) if summary.returns else RESULTS[game.score]
            )
            label = f"{' vs '.join(names[n] for n in game.players)}: {outcome}"
            by_result.setdefault(result_of(returns, game.players.index(lead_id)), (label, game))
        chosen += (by_result[result] for result in (1, 0, -1) if result in by_result)
    return chosen[:MAX_SAMPLES]


def _samples_by_score(store: Store, summary: LeagueSummary, lead: str) -> Labelled:
    """Return the best, the median and the worst of all the player's games."""
    lead_id = summary.entrants[lead].id
    scores = store.scores()[lead_id]
    ranked = np.argsort(-scores, kind="stable")[: np.count_nonzero(~np.isnan(scores))].tolist()
    labels = {ranked[len(ranked) // 2]: "Median", ranked[-1]: "Worst", ranked[0]: "Best"}
    games = {g.round: g for g in store.games([lead_id], max(labels) + 1) if g.round in labels}
    return [
        (f"{labels[number]} of {len(ranked):,}: score {games[number].score:,}", games[number])
        for number in ranked
        if number in labels
    ]


def _annotated(store: Store, game: StoredGame, sample: dict[str, Any]) -> dict[str, Any]:
    """Mark the mistakes, if moves can be graded, and open a lost game at its losing move."""
    if grader := move_grader(store.game):
        (mistakes,), _, (losing_step,), _ = MoveGrades.of(store, grader, [game])
        for step in np.flatnonzero(mistakes):
            sample["moves"][step] += "??" if step == losing_step else "?"
        sample["opens_at"] = int(losing_step) + 1
    return sample


def _texts(rules: SpielGame, game: StoredGame) -> dict[str, Any]:
    """Return the moves, and the game's own text for the position before them and after each."""
    positions = deque(enumerate(replay(rules, game, with_text=True)), MAX_MOVES + 1)
    size = sum(len(position.text) for _, position in positions)
    while size > MAX_CHARACTERS and len(positions) > 2:
        size -= len(positions.popleft()[1].text)
    moves = [f"{number}. {position.move}" for number, position in positions][1:]
    return {"moves": moves, "length": positions[-1][0], "texts": [p.text for _, p in positions]}


def _frames(rules: CompiledGame, game: StoredGame) -> dict[str, Any]:
    """Return the moves, and for each a frame: the changed cells, with indices into `tiles`."""
    positions = deque(enumerate(replay(rules, game)), MAX_MOVES + 1)
    (_, first), *later = positions
    moves = [f"{number}. {position.move}" for number, position in later]
    if notation.is_standard(rules):
        legal = (position.move for _, position in later if position.legal)
        written = iter(notation.algebraic(rules.fen_of(first.state), legal))
        moves = [next(written) if p.legal else f"{p.move} (illegal)" for _, p in later]

    palette: dict[Tile, int] = {}
    frames, shown = [], dict[int, Tile]()
    for _, position in positions:
        cells = dict(enumerate(itertools.chain(*board(rules, position.state))))
        changed = {cell: tile for cell, tile in cells.items() if shown.get(cell) != tile}
        frames.append([[cell, palette.setdefault(t, len(palette))] for cell, t in changed.items()])
        shown = cells
    length, _ = positions[-1]
    pictures = {"columns": len(board(rules, first.state)[0]), "tiles": list(palette)}
    return {"moves": moves, "length": length, "frames": frames, **pictures}
