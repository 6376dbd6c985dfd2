"""The command line. Each command imports what it needs itself, so that `--help` is instant."""

import atexit
import gc
import os
import platform
import sys
from typing import Annotated

import typer

from sparring.cli import cluster, evaluation, rating, reports, serving, terminal, training

app = typer.Typer(
    help="Train game-playing agents by self-play, and rate them with error bars.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("sparring", version("sparring"))
        raise typer.Exit


@app.callback()
def _check_platform(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    if platform.system() == "Windows":
        from sparring.infra.errors import USER_ERROR_STATUS

        terminal.print_error(
            "On Windows, Sparring needs WSL. Run `wsl --install`, then install Sparring inside it."
        )
        raise typer.Exit(USER_ERROR_STATUS)


app.command()(training.train)
app.command()(evaluation.tournament)
app.command()(rating.rate)
app.command()(evaluation.evaluate)
app.command()(training.exploit)
app.command()(training.sweep)
app.command()(evaluation.solve)
app.command()(evaluation.check)
app.command()(reports.report)
app.command()(reports.export)
app.command("list")(reports.list_all)
app.command()(serving.ui)
app.command()(serving.play)
app.command()(serving.uci)
app.command(context_settings={"ignore_unknown_options": True})(cluster.submit)
app.add_typer(cluster.jobs, name="jobs")
app.command()(cluster.fetch)


def main(words: list[str] | None = None) -> None:
    """Run a command. A user's mistake gets a line or two on stderr, and no traceback."""
    _configure_process()
    try:
        status = app(
            words or sys.argv[1:] or ["--help"], prog_name="sparring", standalone_mode=False
        )
    except Exception as error:
        from sparring.core.errors import InputError
        from sparring.infra.errors import USER_ERROR_STATUS, ServiceError

        if isinstance(error, typer.TyperException):
            message = error.format_message()
            terminal.print_error(f"{message}{'' if message[-1] in '.?' else '.'} See --help.")
        elif isinstance(error, InputError | ServiceError):
            terminal.print_error(str(error))
        else:
            raise
        status = USER_ERROR_STATUS
    sys.exit(status)


def _configure_process() -> None:
    """Change settings of the whole process, which a command may do and a library should not."""
    terminal.reserve_stdout()
    # By default, torch's threads wait for each other by spinning for milliseconds. Once another
    # program holds one of the cores, that makes training ten times slower.
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    # The libraries make a million objects that never die. Searching those for garbage would take
    # a second as they load, and another at the exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
