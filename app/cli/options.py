"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Game = Annotated[str, typer.Argument(metavar="GAME", help="A game's name, then any :key=value,...")]
Home = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="Where all output goes.", show_default="SPARRING_HOME, or ./runs"
    ),
]
IgnoredHome = Annotated[Path | None, typer.Option(hidden=True)]  # every command takes a --home
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same games.")]
Address = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Join this Ray cluster, not a local one.")
]
Workers = Annotated[
    int | None,
    typer.Option(metavar="N", help="The number of Ray workers.", show_default="fits the machine"),
]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="That of your files, such as cp1250.", show_default="detect"),
]
Timeout = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS", help="For one call of your environment or player.", show_default="300"
    ),
]
Player = Annotated[str, typer.Argument(metavar="PLAYER", help="See `sparring list`.")]

Anchors = Annotated[
    list[str] | None,
    typer.Option("--anchor", metavar="NAME=ELO", help="Fix a player's rating. May be repeated."),
]
Prior = Annotated[
    float | None,
    typer.Option(metavar="DRAWS", help="The virtual draws for each player.", show_default="1"),
]
FirstMover = Annotated[
    bool, typer.Option("--first-mover", help="Also fit what the first move is worth.")
]
RankBy = Annotated[
    str | None,
    typer.Option(
        metavar="return|elo",
        help="What ranks the players.",
        show_default="the mean return, where returns vary in size",
    ),
]
