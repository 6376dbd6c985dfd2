"""The command `rate`, which fits Elo ratings to games from PGN or CSV files."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from sparring.cli import terminal
from sparring.cli.options import Anchors, Encoding, FirstMover, IgnoredHome, Json, Prior, RankBy


def rate(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE",
            help="PGN, or CSV with the columns white, black and result, or else game, player, and "
            "place or score.",
        ),
    ],
    anchors: Anchors = None,
    prior: Prior = None,
    first_mover: FirstMover = False,
    rank_by: RankBy = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Refuse a game that cannot be rated, not skip it.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a report and the standings there.")
    ] = None,
    encoding: Encoding = None,
    home: IgnoredHome = None,
    as_json: Json = False,
) -> None:
    """Rate the players of games that were played elsewhere."""
    from sparring import league
    from sparring.league.ratings.config import PRIOR, read_anchors

    with terminal.progress_line("Rating"):
        fixed, draws = read_anchors(anchors or []), PRIOR if prior is None else prior
        standings = league.rate(
            files,
            anchors=fixed,
            prior=draws,
            first_mover=first_mover,
            strict=strict,
            encoding=encoding,
            rank_by=rank_by,
            out=out,
        )
    if as_json:
        terminal.print_json(dataclasses.asdict(standings))
    else:
        terminal.print_standings(standings)
        games = f"{standings.games:,}, of which {standings.paired_games:,} in rounds"
        terminal.print_values({"games": games} | ({"report": standings.report} if out else {}))
