"""The command line. Each command imports what it needs itself, so that `--help` is instant."""

import contextlib
import dataclasses
import functools
import io
import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from sparring import cluster_cli, terminal
from sparring.options import (
    Address,
    Anchors,
    FirstMover,
    Game,
    Home,
    Json,
    Prior,
    Run,
    Seed,
    Unused,
    Workers,
)

app = typer.Typer(
    help="Train game-playing agents by self-play, and rate them with error bars.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.command()
def train(
    config: Annotated[
        str, typer.Argument(metavar="CONFIG", help="A shipped config, or a YAML file.")
    ],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE]...", help="Changes to it, such as ppo.entropy=0.1."),
    ] = None,
    run_id: Annotated[
        str | None, typer.Option(metavar="ID", help="The run's name.", show_default="the config's")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Delete the run and start again.")] = False,
    duration: Annotated[
        str | None, typer.Option("--time", metavar="TIME", help="Train this long: 90s, 10m, 2h.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="In place of the config's.")] = None,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", help="Train with N seeds, and compare the runs.")
    ] = None,
    workers: Workers = None,
    address: Address = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Train a policy by self-play. Ctrl-C saves and stops."""
    from sparring import trainers

    result: trainers.TrainResult | trainers.SeedsResult
    with terminal.stoppable(), terminal.progress_line("Starting") as line:
        options: dict[str, Any] = {
            "run_id": run_id,
            "resume": resume,
            "force": force,
            "time": duration,
            "seed": seed,
            "workers": workers,
            "address": address,
            "home": home,
            "on_progress": line.training,
        }
        if seeds in (None, 1):
            result = trainers.train(config, overrides or (), **options)
        else:
            result = trainers.train_seeds(config, overrides or (), seeds=seeds, **options)
    if as_json:
        terminal.print_json(dataclasses.asdict(result))
    else:
        terminal.print_training(result, home)
    if result.interrupted:
        raise typer.Exit(terminal.INTERRUPTED)


@app.command()
def tournament(
    game: Game,
    players: Annotated[list[str], typer.Argument(metavar="PLAYER...", help="See `sparring list`.")],
    games: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="For each pair, or single player.",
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
    seed: Seed = 0,
    anchors: Anchors = None,
    prior: Prior = None,
    first_mover: FirstMover = False,
    workers: Workers = None,
    address: Address = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Play a round robin, a gauntlet or an SPRT match, and rate the players."""
    from sparring import league
    from sparring.league.ratings.method import read_anchors

    with terminal.stoppable(), terminal.progress_line("Starting") as line:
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
        )
    if as_json:
        terminal.print_json(dataclasses.asdict(result))
    else:
        terminal.print_tournament(result)


@app.command()
def rate(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="PGN, or CSV with white, black and result columns."),
    ],
    anchors: Anchors = None,
    prior: Prior = None,
    first_mover: FirstMover = False,
    home: Unused = None,
    as_json: Json = False,
) -> None:
    """Rate the players of games that were played elsewhere."""
    from sparring import league
    from sparring.league.ratings.method import PRIOR, read_anchors

    with terminal.stoppable(), terminal.progress_line("Rating"):
        fixed, draws = read_anchors(anchors or []), PRIOR if prior is None else prior
        table = league.rate(files, anchors=fixed, prior=draws, first_mover=first_mover)
    if as_json:
        terminal.print_json(dataclasses.asdict(table))
    else:
        terminal.print_standings(table)
        terminal.print_figures(
            {"games": f"{table.games:,}, of which {table.paired_games:,} in pairs"}
        )


@app.command()
def evaluate(
    game: Game,
    player: Annotated[str, typer.Argument(metavar="PLAYER", help="See `sparring list`.")],
    games: Annotated[int, typer.Option(metavar="N", help="Games to play.")] = 1000,
    seed: Seed = 0,
    workers: Annotated[int, typer.Option(metavar="N", help="The number of Ray workers.")] = 0,
    address: Address = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Measure one player: against perfect play where that is known, and against baselines."""
    from sparring.league import evaluation
    from sparring.players import load

    with terminal.stoppable(), terminal.progress_line("Evaluating") as line:
        loaded = load(player, game, home=home)
        figures = evaluation.evaluate(loaded, games, seed, workers, address, line.games)
    named = {"game": loaded.game.spec, "player": loaded.name, "games": games}
    terminal.print_figures(named | figures, as_json)


@app.command()
def solve(game: Game, home: Home = None, as_json: Json = False) -> None:
    """Build a game's table of perfect play, which the player `table` uses."""
    from sparring.envs.registry import find_game
    from sparring.players.solved import solver

    variant = find_game(game)
    build = solver(variant)
    with terminal.progress_line("Solving"):
        build.compile()
        began = time.perf_counter()
        solution = build(variant)
        seconds = time.perf_counter() - began
    figures = {"states": solution.states, "value": solution.value, "seconds": seconds}
    terminal.print_figures({"game": variant.spec} | figures, as_json)


@app.command()
def report(
    runs: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="Run ids, or a tournament's folder.")
    ],
    games: Annotated[
        int, typer.Option(metavar="N", help="For each match across runs, which ties their ratings.")
    ] = 100,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Write a run's or a tournament's report again, or one that compares several runs."""
    from sparring.league.folders import room_in
    from sparring.league.report import write_comparison, write_report
    from sparring.league.store import Store
    from sparring.players.runs import find_home

    root = find_home(home)
    with terminal.stoppable(), terminal.progress_line("Writing"), contextlib.ExitStack() as stack:
        first, *more = (stack.enter_context(Store.find(run, root)) for run in runs)
        with room_in(root if more else first.folder):
            page = write_comparison([first, *more], root, games) if more else write_report(first)
    terminal.print_figures({"report": page}, as_json)


@app.command()
def export(run: Run, home: Home = None, as_json: Json = False) -> None:
    """Write a run's or a tournament's games and standings as CSV, JSON and, for chess, PGN."""
    from sparring.league.export import export as write_files
    from sparring.league.findings import Findings
    from sparring.league.folders import room_in
    from sparring.league.store import Store
    from sparring.players.runs import find_home

    store = Store.find(run, find_home(home))
    with store, terminal.stoppable(), terminal.progress_line("Writing"), room_in(store.folder):
        files = write_files(store, Findings.of(store))
    if as_json:
        terminal.print_json({"exports": files})
    else:
        print(*files, sep="\n")


@app.command("list")
def list_all(home: Home = None, as_json: Json = False) -> None:
    """List the games, configs, players and runs."""
    from sparring.catalogue import catalogue
    from sparring.players.runs import find_home

    sections = catalogue(find_home(home))
    if as_json:
        terminal.print_json(sections)
    else:
        terminal.print_catalogue(sections)


@app.command()
def ui(
    port: Annotated[int, typer.Option(metavar="N", min=1, max=65535, help="On 127.0.0.1.")] = 5000,
    home: Home = None,
) -> None:
    """Open MLflow's UI on this home's experiments."""
    from sparring.infra import tracking
    from sparring.infra.ui import serve
    from sparring.players.runs import find_home

    root = find_home(home)
    if tracking.is_server(uri := tracking.tracking_uri(root)):
        print(
            f"Runs go to an MLflow server, which has its own UI: {tracking.without_password(uri)}"
        )
        return
    serve(root, port, lambda url: print(f"MLflow is at {url}\nCtrl-C stops it.", flush=True))


@app.command()
def play(
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="With 0, any that is free.")
    ] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. The page has no password.")
    ] = "127.0.0.1",
    seed: Annotated[
        int | None,
        typer.Option(metavar="N", help="The same seed deals the same games.", show_default="new"),
    ] = None,
    home: Home = None,
) -> None:
    """Play the games in a browser, against a person or any trained player."""
    from sparring.play.server import serve
    from sparring.players.runs import find_home

    serve(find_home(home), host, port, seed)


@app.command()
def uci(
    player: Annotated[str, typer.Argument(metavar="PLAYER", help="Of chess. See `sparring list`.")],
    seed: Seed = 0,
    home: Home = None,
) -> None:
    """Run a chess player as a UCI engine, for a chess GUI."""
    from sparring.players import load
    from sparring.uci.session import Session

    say = functools.partial(print, file=sys.stdout, flush=True)
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    with terminal.stoppable(), contextlib.redirect_stdout(sys.stderr):  # stdout is the GUI's
        Session(load(player, "chess", seed=seed, home=home), say).run(sys.stdin)


app.command(context_settings={"ignore_unknown_options": True})(cluster_cli.submit)
app.add_typer(cluster_cli.jobs, name="jobs")
app.command()(cluster_cli.fetch)


def main(words: list[str] | None = None) -> None:
    """Run a command. A user's mistake gets a line or two on stderr, and no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every locale can show every name
    try:
        status = app(
            words or sys.argv[1:] or ["--help"], prog_name="sparring", standalone_mode=False
        )
    except Exception as error:
        from sparring.envs.errors import InputError
        from sparring.infra.errors import MISTAKE, ServiceError

        if isinstance(error, typer.TyperException):
            terminal.print_error(f"{error.format_message()} See --help.")
        elif isinstance(error, InputError | ServiceError):
            terminal.print_error(str(error))
        else:
            raise
        status = MISTAKE
    sys.exit(status)
