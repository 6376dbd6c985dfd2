"""The commands that show what a home holds."""

import contextlib
from typing import Annotated

import typer

from sparring import terminal
from sparring.cli.options import (
    Home,
    Json,
    Run,
)


def report(
    runs: Annotated[
        list[str], typer.Argument(metavar="RUN", help="Run ids, or a tournament's folder.")
    ],
    games: Annotated[
        int, typer.Option(metavar="N", help="For each match across runs, which ties their ratings.")
    ] = 100,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Write a report again, or one that compares several runs."""
    from sparring.league.folders import room_in
    from sparring.league.report import write_comparison, write_report
    from sparring.league.store import Store
    from sparring.players.runs import find_home

    root = find_home(home)
    with terminal.progress_line("Writing"), contextlib.ExitStack() as stack:
        first, *more = (stack.enter_context(Store.find(run, root)) for run in runs)
        with room_in(root if more else first.folder):
            page = write_comparison([first, *more], root, games) if more else write_report(first)
    terminal.print_figures({"report": page}, as_json)


def export(run: Run, home: Home = None, as_json: Json = False) -> None:
    """Write games and standings as CSV, JSON and, for chess, PGN."""
    from sparring.league.export import export as write_files
    from sparring.league.findings import Findings
    from sparring.league.folders import room_in
    from sparring.league.store import Store
    from sparring.players.runs import find_home

    store = Store.find(run, find_home(home))
    with store, terminal.progress_line("Writing"), room_in(store.folder):
        files = write_files(store, Findings.of(store))
    if as_json:
        terminal.print_json({"exports": files})
    else:
        print(*files, sep="\n")


def list_all(home: Home = None, as_json: Json = False) -> None:
    """List the games, configs, players and runs."""
    from sparring.catalogue import catalogue
    from sparring.players.runs import find_home

    sections = catalogue(find_home(home))
    if as_json:
        terminal.print_json(sections)
    else:
        terminal.print_catalogue(sections)
