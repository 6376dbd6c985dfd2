"""A few of one player's games, as data for the page to step through."""

import itertools
from collections import deque
from typing import Any

import numpy as np

from sparring.envs.chess import notation
from sparring.envs.compiled_game import CompiledGame
from sparring.envs.drawing import Tile
from sparring.league.export import RESULTS
from sparring.league.findings import Findings
from sparring.league.mistakes import Grades
from sparring.league.replays import replay
from sparring.league.store import Store, StoredGame
from sparring.players.solved import move_grader

MOST_GAMES = 6
MOST_OPPONENTS, MOST_SEARCHED = 8, 200  # where they are looked for: so many rounds against each
MOST_MOVES = 600  # the last ones, of a longer game


def sample_games(store: Store, findings: Findings, lead: str) -> list[dict[str, Any]]:
    names, samples = list(findings.entrants), []
    for game in (_of_two if findings.scale else _of_one)(store, findings, lead):
        seated = " vs ".join(names[player] for player in game.players)
        outcome = RESULTS[game.score] if findings.scale else f"score {game.score:,}"
        sample = {"title": f"{seated}: {outcome}, {game.ending}"}
        if isinstance(store.game, CompiledGame):
            samples.append(_annotated(store, game, sample | _pictured(store.game, game)))
        else:  # writing a report runs none of a user's code
            moves = [f"{n}. action {action}" for n, action in enumerate(game.moves, 1)]
            samples.append(sample | {"moves": moves[-MOST_MOVES:]})
    return samples


def _of_two(store: Store, findings: Findings, lead: str) -> list[StoredGame]:
    """A win, a draw and a loss against each opponent where there is one, the strongest first."""
    scale, own = findings.scale, findings.entrants[lead].id
    assert scale is not None
    place, tally = scale.names.index(lead), scale.tally
    met = np.append(tally.b[tally.a == place], tally.a[tally.b == place])
    chosen: list[StoredGame] = []
    for other in met[np.argsort(-scale.elos[met], kind="stable")][:MOST_OPPONENTS]:
        by_result: dict[float, StoredGame] = {}
        for game in store.games((own, findings.entrants[scale.names[other]].id), MOST_SEARCHED):
            by_result.setdefault(game.score if game.players[0] == own else -game.score, game)
        chosen += (by_result[result] for result in (1, 0, -1) if result in by_result)
    return chosen[:MOST_GAMES]


def _of_one(store: Store, findings: Findings, lead: str) -> list[StoredGame]:
    """The best, the middle and the worst."""
    games = sorted(store.games([findings.entrants[lead].id], MOST_SEARCHED), key=lambda g: -g.score)
    return [games[place] for place in sorted({0, len(games) // 2, len(games) - 1})]


def _annotated(store: Store, game: StoredGame, sample: dict[str, Any]) -> dict[str, Any]:
    """Where moves can be graded, a lost game opens at the move that threw it away."""
    if table := move_grader(store.game):
        (mistakes,), _, (fatal,), _ = Grades.of(store, table, [game])
        for step in np.flatnonzero(mistakes):
            sample["moves"][step] += "??" if step == fatal else "?"
        sample["opens_at"] = int(fatal) + 1
    return sample


def _pictured(rules: CompiledGame, game: StoredGame) -> dict[str, Any]:
    """Each frame lists the cells that changed, each with its place in `tiles`."""
    positions = deque(enumerate(replay(rules, game)), MOST_MOVES + 1)
    (_, first), *later = positions
    moves = [f"{number}. {position.move}" for number, position in later]
    if notation.is_standard(rules):
        legal = (position.move for _, position in later if position.legal)
        written = iter(notation.algebraic(rules.fen_of(first.state), legal))
        moves = [next(written) if p.legal else f"{p.move} (illegal)" for _, p in later]

    palette: dict[Tile, int] = {}
    frames, shown = [], dict[int, Tile]()
    for _, position in positions:
        cells = dict(enumerate(itertools.chain(*rules.tiles(position.state))))
        changed = {cell: tile for cell, tile in cells.items() if shown.get(cell) != tile}
        frames.append([[cell, palette.setdefault(t, len(palette))] for cell, t in changed.items()])
        shown = cells
    columns = len(rules.tiles(first.state)[0])
    return {"moves": moves, "columns": columns, "tiles": list(palette), "frames": frames}
