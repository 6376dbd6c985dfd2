"""The command line. Each command imports what it needs itself, so that `--help` is instant."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from sparring import terminal
from sparring.cli import cluster, measuring, records, serving, training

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
def _before_any(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


app.command()(training.train)
app.command()(measuring.tournament)
app.command()(measuring.rate)
app.command()(measuring.evaluate)
app.command()(measuring.solve)
app.command()(records.report)
app.command()(records.export)
app.command("list")(records.list_all)
app.command()(serving.ui)
app.command()(serving.play)
app.command()(serving.uci)
app.command(context_settings={"ignore_unknown_options": True})(cluster.submit)
app.add_typer(cluster.jobs, name="jobs")
app.command()(cluster.fetch)


def main(words: list[str] | None = None) -> None:
    """Run a command. A user's mistake gets a line or two on stderr, and no traceback."""
    _tune_process()
    try:
        status = app(
            words or sys.argv[1:] or ["--help"], prog_name="sparring", standalone_mode=False
        )
    except Exception as error:
        from sparring.envs.errors import InputError
        from sparring.infra.errors import MISTAKE, ServiceError

        if isinstance(error, typer.TyperException):
            message = error.format_message()
            terminal.print_error(f"{message}{'' if message[-1] in '.?' else '.'} See --help.")
        elif isinstance(error, InputError | ServiceError):
            terminal.print_error(str(error))
        else:
            raise
        status = MISTAKE
    sys.exit(status)


def _tune_process() -> None:
    """What a command may set, and a library should not."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every locale can show every name
    # By default, torch's threads wait for each other by spinning for milliseconds. Once another
    # program holds one of the cores, that makes training ten times slower.
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    # The libraries make a million objects that never die. Searching those for garbage would take
    # a second as they load, and another at the exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
