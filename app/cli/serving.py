"""The commands that serve until they are stopped: `ui`, `play` and `uci`."""

import contextlib
import functools
import io
import sys
from typing import Annotated

import typer

from sparring.cli import terminal
from sparring.cli.options import Home, Seed


def ui(
    port: Annotated[int, typer.Option(metavar="N", min=1, max=65535, help="On 127.0.0.1.")] = 5000,
    home: Home = None,
) -> None:
    """Open MLflow's UI on this home's experiments."""
    from sparring.infra.tracking import client
    from sparring.infra.tracking.ui import serve
    from sparring.players.snapshots.runs import find_home

    root = find_home(home)
    if client.is_server(uri := client.tracking_uri(root)):
        print(f"Runs go to an MLflow server, which has its own UI: {client.without_password(uri)}")
        return
    serve(root, port, lambda url: print(f"MLflow is at {url}\nCtrl-C stops it.", flush=True))


def play(
    game: Annotated[
        str | None, typer.Argument(metavar="[GAME]", help="Yours or OpenSpiel's, to offer as well.")
    ] = None,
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
    """Play in a browser, against a person or any trained player."""
    from sparring.envs.registry import find_game
    from sparring.play.server import serve
    from sparring.players.snapshots.runs import find_home

    serve(find_home(home), host, port, seed, None if game is None else find_game(game))


def uci(
    player: Annotated[str, typer.Argument(metavar="PLAYER", help="Of chess. See `sparring list`.")],
    seed: Seed = 0,
    home: Home = None,
) -> None:
    """Run a chess player as a UCI engine, for a chess GUI."""
    from sparring.players import load
    from sparring.uci.session import UciSession

    write_line = functools.partial(print, file=sys.stdout, flush=True)
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    with terminal.interruptible(), contextlib.redirect_stdout(sys.stderr):  # stdout is the GUI's
        UciSession(load(player, "chess", seed=seed, home=home), write_line).run(sys.stdin)
