"""The commands that measure players and games: `tournament`, `evaluate`, `solve` and `check`."""

import dataclasses
import time
from pathlib import Path
from typing import Annotated

import typer

from sparring.cli import terminal
from sparring.cli.options import (
    Address,
    Anchors,
    Encoding,
    FirstMover,
    Game,
    Home,
    IgnoredHome,
    Json,
    Player,
    Prior,
    RankBy,
    Seed,
    Timeout,
    Workers,
)


def tournament(
    game: Game,
    players: Annotated[list[str], typer.Argument(metavar="PLAYER", help="See `sparring list`.")],
    games: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="For each pair, table or single player.",
            show_default="100, or with --sprt at most 20,000",
        ),
    ] = None,
    gauntlet: Annotated[
        bool, typer.Option("--gauntlet", help="The first player meets the others, who do not meet.")
    ] = False,
    sprt: Annotated[
        str | None,
        typer.Option(
            metavar="ELO0,ELO1",
            help="Stop once the first player's lead is clearly over ELO0, or under ELO1. "
            "Add ,ALPHA,BETA for error rates other than 0.05.",
        ),
    ] = None,
    book: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Chess openings, in EPD or PGN.")
    ] = None,
    opening_plies: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="The random moves that start a game, or the most to take from a book.",
            show_default="the game's",
        ),
    ] = None,
    max_plies: Annotated[
        int | None, typer.Option(metavar="N", help="Call a game drawn after so many moves.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="For the games and report.", show_default="new, in the home"
        ),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Finish the one in --out.")] = False,
    add: Annotated[
        bool, typer.Option("--add", help="Enter the players in the one in --out.")
    ] = False,
    opponents: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="With --add, meet the N who tell most.", show_default="everyone"
        ),
    ] = None,
    replace: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="With --resume, play this player's games again."),
    ] = None,
    seed: Seed = 0,
    anchors: Anchors = None,
    prior: Prior = None,
    first_mover: FirstMover = False,
    rank_by: RankBy = None,
    timeout: Timeout = None,
    encoding: Encoding = None,
    workers: Workers = None,
    address: Address = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Play and rate a round robin, a gauntlet or an SPRT match."""
    from sparring import league
    from sparring.league.ratings.config import read_anchors

    with terminal.progress_line("Starting") as line:
        result = league.tournament(
            game,
            players,
            games=games,
            gauntlet=gauntlet,
            sprt=None if sprt is None else sprt.split(","),
            book=book,
            opening_plies=opening_plies,
            max_plies=max_plies,
            seed=seed,
            anchors=read_anchors(anchors or []),
            prior=prior,
            first_mover=first_mover,
            out=out,
            resume=resume,
            workers=workers,
            address=address,
            home=home,
            on_progress=line.games,
            replace=replace or (),
            timeout=timeout,
            encoding=encoding,
            rank_by=rank_by,
            add=add,
            opponents=opponents,
        )
    if as_json:
        terminal.print_json(dataclasses.asdict(result))
    else:
        terminal.print_tournament(result)


def evaluate(
    game: Game,
    player: Player,
    games: Annotated[int, typer.Option(metavar="N", help="Games to play.")] = 1000,
    seed: Seed = 0,
    timeout: Timeout = None,
    workers: Annotated[int, typer.Option(metavar="N", help="The number of Ray workers.")] = 0,
    address: Address = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Measure a player against baselines, and exactly if possible."""
    from sparring.league import evaluation
    from sparring.league.matches.seating import whole_rounds
    from sparring.players import load

    with terminal.progress_line("Evaluating") as line:
        loaded = load(player, game, home=home)
        metrics = evaluation.evaluate(loaded, games, seed, workers, address, line.games, timeout)
    played = whole_rounds(games, loaded.game) if loaded.game.has_opponents else games
    header = {"game": loaded.game.spec, "player": loaded.name, "games": played}
    terminal.print_values(header | metrics, as_json)


def solve(game: Game, home: IgnoredHome = None, as_json: Json = False) -> None:
    """Solve a game, and print its value and the size of its table. Nothing is stored."""
    from sparring.envs.registry import find_game
    from sparring.players.solvers import solver

    variant = find_game(game)
    build = solver(variant)
    with terminal.progress_line("Solving"):
        build.compile()
        began = time.perf_counter()
        solution = build(variant)
        solution.prepare()
        seconds = time.perf_counter() - began
    metrics = {"states": solution.states, "value": solution.value, "seconds": seconds}
    terminal.print_values({"game": variant.spec, **metrics, "notes": solution.notes}, as_json)


def check(
    game: Game,
    games: Annotated[
        int | None,
        typer.Option(metavar="N", help="Trial games.", show_default="10,000, or 10 s of them"),
    ] = None,
    seed: Seed = 0,
    home: IgnoredHome = None,
    as_json: Json = False,
) -> None:
    """Try a game in depth, with bounds checks on, and list what will and will not work with it."""
    from sparring.check import check as check_game
    from sparring.core.errors import InputError

    with terminal.progress_line("Playing trial games"):
        found = check_game(game, games, seed)
    if as_json:
        terminal.print_json(found)
    else:
        terminal.print_check(found)
    if found["faults"]:
        raise InputError(f"The trial games found faults. {' '.join(found['faults'])}")
