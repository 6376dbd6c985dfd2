"""The command line. Each command imports what it needs itself, so that `--help` is instant."""

import contextlib
import dataclasses
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from sparring import terminal

MISTAKE, INTERRUPTED = 2, 130  # exit statuses

app = typer.Typer(
    help="Train game-playing agents by self-play, and rate them with error bars.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Game = Annotated[str, typer.Argument(metavar="GAME", help="A game's name, then any :key=value,...")]
Home = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="Where all output goes.", show_default="SPARRING_HOME, or ./runs"
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same games.")]
Address = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Join this Ray cluster, not a local one.")
]
Workers = Annotated[
    int | None,
    typer.Option(metavar="N", help="The number of Ray workers.", show_default="fits the machine"),
]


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
    workers: Workers = None,
    address: Address = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Train a policy by self-play. Ctrl-C saves and stops."""
    from sparring import trainers
    from sparring.infra.tracking import tracking_uri

    with _stoppable(), terminal.progress_line("Starting") as line:
        result = trainers.train(
            config,
            overrides or (),
            run_id=run_id,
            resume=resume,
            force=force,
            time=duration,
            seed=seed,
            workers=workers,
            address=address,
            home=home,
            on_progress=line.training,
        )
    if as_json:
        terminal.print_json(dataclasses.asdict(result))
    else:
        terminal.print_run(result, tracking_uri(result.report.parent.parent), home)
    if result.interrupted:
        raise typer.Exit(INTERRUPTED)


@app.command()
def tournament(
    game: Game,
    players: Annotated[list[str], typer.Argument(metavar="PLAYER...", help="See `sparring list`.")],
    games: Annotated[int, typer.Option(metavar="N", help="For each pair, or single player.")] = 100,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="For the games and report.", show_default="new, in the home"
        ),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Finish the one in --out.")] = False,
    seed: Seed = 0,
    anchor: Annotated[
        list[str] | None, typer.Option(metavar="NAME=ELO", help="Fix a player's rating.")
    ] = None,
    workers: Workers = None,
    address: Address = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Play a round robin with the seats swapped, and rate the players."""
    from sparring import league
    from sparring.league.ratings import read_anchors

    with _stoppable(), terminal.progress_line("Starting") as line:
        result = league.tournament(
            game,
            players,
            games=games,
            seed=seed,
            anchors=read_anchors(anchor or []),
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

    with _stoppable(), terminal.progress_line("Evaluating"):
        loaded = load(player, game, home=home)
        figures = evaluation.evaluate(loaded, games, seed, workers, address)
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
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run id, or a tournament's folder.")],
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Write a run's or a tournament's report again."""
    from sparring.league.report import write_report
    from sparring.league.store import Store
    from sparring.players.runs import find_home

    with Store.find(run, find_home(home)) as store:
        terminal.print_figures({"report": write_report(store)}, as_json)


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
            f"Runs go to an MLflow server, which has its own UI: {terminal.without_password(uri)}"
        )
        return
    serve(root, port, lambda url: print(f"MLflow is at {url}\nCtrl-C stops it.", flush=True))


@contextlib.contextmanager
def _stoppable() -> Iterator[None]:
    """Ctrl-C and SIGTERM alike end the block in good order, and say what was kept."""
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt as stop:
        print("Stopped.", *getattr(stop, "__notes__", ()), file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    finally:
        signal.signal(signal.SIGTERM, usual)


def main() -> None:
    """Run a command. A user's mistake gets a line or two on stderr, and no traceback."""
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="sparring", standalone_mode=False)
    except Exception as error:
        from sparring.envs.errors import InputError
        from sparring.infra.errors import ServiceError

        if isinstance(error, typer.TyperException):
            terminal.print_error(f"{error.format_message()} See --help.")
        elif isinstance(error, InputError | ServiceError):
            terminal.print_error(str(error))
        else:
            raise
        status = MISTAKE
    sys.exit(status)
