"""The command `train`."""

import dataclasses
from typing import Annotated, Any

import typer

from sparring import terminal
from sparring.cli.options import (
    Address,
    Home,
    Json,
    Workers,
)


def train(
    config: Annotated[
        str, typer.Argument(metavar="CONFIG", help="A shipped config, or a YAML file.")
    ],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(metavar="KEY=VALUE", help="Changes to it, such as ppo.entropy=0.1."),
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
    with terminal.progress_line("Starting") as line:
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
