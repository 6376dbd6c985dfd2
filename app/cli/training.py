"""The commands that make runs: `train`, `exploit` against a frozen player, and `sweep`."""

import dataclasses
from typing import Annotated, Any

import typer

from sparring.cli import terminal
from sparring.cli.options import Address, Encoding, Game, Home, Json, Player, Workers

Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="KEY=VALUE", help="Changes to the config, such as ppo.entropy=0.1."),
]
Resume = Annotated[bool, typer.Option("--resume", help="Continue the run.")]
AutoResume = Annotated[
    bool, typer.Option("--auto-resume", help="Start the run, or continue it if this command did.")
]
Force = Annotated[bool, typer.Option("--force", help="Delete the run and start again.")]
Duration = Annotated[
    str | None, typer.Option("--time", metavar="TIME", help="Train this long: 90s, 10m, 2h.")
]
Seed = Annotated[int | None, typer.Option(metavar="N", help="In place of the config's.")]


def train(
    config: Annotated[
        str, typer.Argument(metavar="CONFIG", help="A shipped config, or a YAML file.")
    ],
    overrides: Overrides = None,
    run_id: Annotated[
        str | None, typer.Option(metavar="ID", help="The run's name.", show_default="the config's")
    ] = None,
    resume: Resume = False,
    auto_resume: AutoResume = False,
    force: Force = False,
    duration: Duration = None,
    seed: Seed = None,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", help="Train with N seeds, and compare the runs.")
    ] = None,
    encoding: Encoding = None,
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
            "auto_resume": auto_resume,
            "force": force,
            "time": duration,
            "seed": seed,
            "encoding": encoding,
            "workers": workers,
            "address": address,
            "home": home,
            "on_progress": line.show,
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


def exploit(
    game: Game,
    player: Player,
    overrides: Overrides = None,
    duration: Duration = None,
    games: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="The fresh games.", show_default="what fits a fifth of the time"
        ),
    ] = None,
    config: Annotated[
        str | None,
        typer.Option(
            "--config", metavar="CONFIG", help="How the attacker learns.", show_default="exploit"
        ),
    ] = None,
    run_id: Annotated[
        str | None,
        typer.Option(metavar="ID", help="The run's name.", show_default="exploit-GAME-PLAYER"),
    ] = None,
    resume: Resume = False,
    auto_resume: AutoResume = False,
    force: Force = False,
    seed: Seed = None,
    encoding: Encoding = None,
    workers: Workers = None,
    address: Address = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Train a best response to a player, to bound its exploitability."""
    from sparring import trainers

    with terminal.progress_line("Starting") as line:
        result = trainers.exploit(
            game,
            player,
            overrides or (),
            config=config,
            games=games,
            run_id=run_id,
            resume=resume,
            auto_resume=auto_resume,
            force=force,
            time=duration,
            seed=seed,
            encoding=encoding,
            workers=workers,
            address=address,
            home=home,
            on_progress=line.show,
        )
    if as_json:
        terminal.print_json(dataclasses.asdict(result))
    else:
        terminal.print_attack(result, home)
    if result.interrupted:
        raise typer.Exit(terminal.INTERRUPTED)


def sweep(
    config: Annotated[
        str, typer.Argument(metavar="CONFIG", help="A shipped config, or a YAML file.")
    ],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="KEY=SPACE",
            help="grid(a,b,...), choice(a,b,...), uniform(a,b), loguniform(a,b), randint(a,b), "
            "lograndint(a,b), or one value for all trials.",
        ),
    ] = None,
    trials: Annotated[
        int | None, typer.Option(metavar="N", help="How many.", show_default="the grid, or 12")
    ] = None,
    duration: Annotated[
        str | None, typer.Option("--time", metavar="TIME", help="For each trial: 90s, 10m, 2h.")
    ] = None,
    scheduler: Annotated[
        str,
        typer.Option(
            metavar="none|asha|pbt", help="Stop poor trials early, or have them copy good ones."
        ),
    ] = "none",
    stages: Annotated[
        int | None,
        typer.Option(metavar="N", help="How often it scores each.", show_default="asha 3, pbt 6"),
    ] = None,
    controls: Annotated[
        int, typer.Option(metavar="N", help="Runs of the unchanged config, to compare with.")
    ] = 2,
    opponents: Annotated[
        list[str] | None,
        typer.Option(
            "--opponent",
            metavar="PLAYER",
            help="Score trials against it. May be repeated.",
            show_default="the exact measure, or the anchors and the controls",
        ),
    ] = None,
    games: Annotated[
        int, typer.Option(metavar="N", help="Against each opponent, and for a pair in the final.")
    ] = 200,
    run_id: Annotated[
        str | None,
        typer.Option(metavar="ID", help="The sweep's name.", show_default="CONFIG-sweep"),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the sweep.")] = False,
    auto_resume: Annotated[
        bool, typer.Option("--auto-resume", help="Start the sweep, or continue it.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Delete the sweep and its runs, and start again.")
    ] = False,
    seed: Seed = None,
    encoding: Encoding = None,
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", help="The trials that train at once.", show_default="one a core"),
    ] = None,
    address: Address = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Search a config's settings on Ray Tune. Ctrl-C saves and stops."""
    from sparring import trainers

    with terminal.progress_line("Starting") as line:
        result = trainers.sweep(
            config,
            overrides or (),
            trials=trials,
            time=duration,
            scheduler=scheduler,
            stages=stages,
            controls=controls,
            opponents=opponents or (),
            games=games,
            run_id=run_id,
            resume=resume,
            auto_resume=auto_resume,
            force=force,
            seed=seed,
            encoding=encoding,
            workers=workers,
            address=address,
            home=home,
            on_progress=line.show,
        )
    if as_json:
        terminal.print_json(dataclasses.asdict(result))
    else:
        terminal.print_sweep(result, home)
    if result.interrupted:
        raise typer.Exit(terminal.INTERRUPTED)
