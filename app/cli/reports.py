"""The commands that show stored results: `report`, `export` and `list`."""

from pathlib import Path
from typing import Annotated

import typer

from sparring.cli import terminal
from sparring.cli.options import Home, Json


def report(
    runs: Annotated[
        list[str], typer.Argument(metavar="RUN", help="Run ids, or a tournament or a sweep.")
    ],
    games: Annotated[
        int, typer.Option(metavar="N", help="For each match across runs, which ties their ratings.")
    ] = 100,
    game: Annotated[
        str | None,
        typer.Option("--game", metavar="GAME", help="Your own game, so that its runs can meet."),
    ] = None,
    network: Annotated[
        str | None, typer.Option(metavar="FILE:CLASS", help="Your own network, likewise.")
    ] = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Write a report again, or one that compares several runs."""
    from sparring import league
    from sparring.league.report.page import report_with_verdict
    from sparring.league.report.sweep_page import write_sweep_page
    from sparring.league.store.database import Store
    from sparring.league.store.folders import explain_write_errors
    from sparring.league.sweeps.record import SweepRecord, find_sweep
    from sparring.players.snapshots.runs import find_home

    with terminal.progress_line("Writing"):
        if runs[1:]:
            comparison = league.compare(runs, game=game, network=network, games=games, home=home)
            page, verdict, notes = comparison.report, comparison.verdict, comparison.notes
        elif folder := find_sweep(runs[0], find_home(home)):
            with explain_write_errors(folder):
                page, verdict, notes = write_sweep_page(SweepRecord.read(folder), folder)
        else:
            with Store.find(runs[0], find_home(home)) as store, explain_write_errors(store.folder):
                page, verdict, notes = report_with_verdict(store)
    if as_json:
        terminal.print_json({"report": page, "verdict": verdict, "notes": notes})
    else:
        terminal.print_verdict(verdict)
        terminal.print_values({"report": page, "notes": notes})


def export(
    run: Annotated[
        str,
        typer.Argument(metavar="RUN", help="A run id or a tournament's folder, or a PLAYER."),
    ],
    onnx: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the player's network there instead.")
    ] = None,
    game: Annotated[
        str | None,
        typer.Option(
            "--game", metavar="GAME", help="The player's, if it is yours or a champion's."
        ),
    ] = None,
    seat: Annotated[
        int | None, typer.Option(metavar="N", help="Whose network, if each seat has its own.")
    ] = None,
    mlflow: Annotated[
        bool, typer.Option("--mlflow", help="Also log the network as an MLflow model.")
    ] = False,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Write games and standings as CSV, JSON and PGN, or a player as ONNX."""
    from sparring.core.errors import InputError

    if onnx is None:
        if game or seat is not None or mlflow:
            raise InputError("--game, --seat and --mlflow are for a network: add --onnx FILE.")
        return _export_games(run, home, as_json)
    from sparring.trainers import export_onnx

    with terminal.progress_line("Writing"):
        result = export_onnx(run, onnx, game=game, seat=seat, mlflow=mlflow, home=home)
    if not as_json:
        shapes = {name: ", ".join(map(str, shape)) for name, shape in result["inputs"].items()}
        result["inputs"] = ", ".join(f"{name} (batch, {sizes})" for name, sizes in shapes.items())
        result["outputs"] = ", ".join(result["outputs"])
        result["largest_difference"] = f"{result['largest_difference']:.1e}"
    return terminal.print_values(result, as_json)


def _export_games(run: str, home: Path | None, as_json: bool) -> None:
    from sparring.league.analysis.summary import LeagueSummary
    from sparring.league.export import export as write_files  # this command has its name
    from sparring.league.store.database import Store
    from sparring.league.store.folders import explain_write_errors
    from sparring.players.snapshots.runs import find_home

    store = Store.find(run, find_home(home))
    with store, terminal.progress_line("Writing"), explain_write_errors(store.folder):
        files = write_files(store, LeagueSummary.of(store))
    if as_json:
        terminal.print_json({"exports": files})
    else:
        print(*files, sep="\n")


def list_all(home: Home = None, as_json: Json = False) -> None:
    """List the games, configs, players and runs."""
    from sparring.cli.catalogue import catalogue
    from sparring.players.snapshots.runs import find_home

    sections = catalogue(find_home(home))
    if as_json:
        terminal.print_json(sections)
    else:
        terminal.print_catalogue(sections)
