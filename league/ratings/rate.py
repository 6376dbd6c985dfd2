"""`rate`: standings from games that were played elsewhere."""

import dataclasses
import os
from collections.abc import Iterable, Mapping

from sparring.envs.errors import InputError
from sparring.league.ratings.method import PRIOR, Method
from sparring.league.ratings.scale import Scale
from sparring.league.ratings.standings import Rating, Standings, standings
from sparring.league.reading.results import Results
from sparring.players.runs import PathLike, absolute


def rate(
    results: PathLike | Iterable[PathLike | tuple[str, str, float]],
    *,
    anchors: Mapping[str, float] | None = None,
    prior: float = PRIOR,
    first_mover: bool = False,
) -> Standings[Rating]:
    """Ratings from PGN or CSV files, or from games as `(first, second, the first's score)`.

    A score is 1, 0.5 or 0. `anchors` fixes some players' ratings. Without any, `random` is 0 if it
    played, and otherwise the mean is 0. `prior` is the number of virtual draws for each player.
    `first_mover` fits what moving first is worth, too.
    """
    method, games, seen = Method(anchors or {}, prior, first_mover), Results(), set()
    entries = [results] if isinstance(results, str | os.PathLike) else results
    for number, entry in enumerate(entries, 1):
        if isinstance(entry, str | os.PathLike):
            path = absolute(entry)
            if path.resolve() in seen:
                raise InputError(f"{path} is given twice, which would count its games twice.")
            seen.add(path.resolve())
            games.read(path)
            continue
        first, second, score = entry
        try:
            if score not in (0, 0.5, 1):
                raise InputError(f"a score is 1, 0.5 or 0, not {score!r}.")
            games.add(games.player(first), games.player(second), int(2 * score - 1))
        except InputError as problem:
            raise InputError(f"Game {number}: {problem}") from None
    if not games.names:
        raise InputError(" ".join(["There are no games to rate.", *games.notes()]))
    table = standings(Scale.of(games.names, games.tally(), method), method)
    return dataclasses.replace(
        table, unfinished=games.unfinished, notes=[*table.notes, *games.notes()]
    )
