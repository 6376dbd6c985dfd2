"""The commands for a Ray cluster: `submit`, `jobs` and `fetch`."""

import json
import shlex
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sparring import terminal
from sparring.cli.options import Home, Json, Unused

if TYPE_CHECKING:
    from sparring.infra.jobs import Cluster
    from sparring.remote import Transcript

SUBMITTED = ("train", "tournament")

Url = Annotated[
    str | None,
    typer.Option(
        "--address",
        metavar="URL",
        help="The cluster's dashboard.",
        show_default="RAY_ADDRESS, or http://127.0.0.1:8265",
    ),
]
JobName = Annotated[str, typer.Argument(metavar="JOB", help="A job's id, or the name of its run.")]

jobs = typer.Typer(help="List, follow and stop a cluster's jobs.")


def submit(
    context: typer.Context,
    words: Annotated[
        list[str],
        typer.Argument(metavar="COMMAND", help="With its arguments, as it would run here."),
    ],
    address: Url = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Return once the job has begun.")
    ] = False,
    ship: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Data that your own code reads. May be repeated."),
    ] = None,
    home: Annotated[
        str,
        typer.Option(
            metavar="DIR",
            help="Where the head node keeps the run.",
            show_default="its SPARRING_HOME, or ~/sparring-runs",
        ),
    ] = "",
    as_json: Json = False,
) -> None:
    """Run `train` or `tournament` as a job on a Ray cluster. It exits with the job's status."""
    from sparring import luggage, remote
    from sparring.envs.errors import unknown
    from sparring.infra.jobs import Cluster
    from sparring.league.tournaments.launch import default_name

    if words[0] not in SUBMITTED:
        raise unknown("command to submit", words[0], SUBMITTED)
    commands: Any = context.find_root().command
    arguments = commands.get_command(context, words[0]).make_context(words[0], words[1:]).params
    if words[0] == "tournament" and not arguments["out"]:
        arguments["out"] = default_name(arguments["resume"])
        words = [*words, "--out", arguments["out"]]
    with terminal.progress_line("Submitting"):
        files, names = luggage.files_for(arguments, ship or []), _folders(arguments)
        cluster = Cluster(address)
        job_id = remote.submit(cluster, words + ["--json"] * as_json, names, home, files)
    print(f"Submitted as the job {job_id}", file=sys.stderr)

    heard = _follow(cluster, job_id, until_begun=detach)
    job, fetches = cluster.job(job_id), [_command(cluster, "fetch", name) for name in names]
    if as_json:
        result = json.loads(heard.result[0]) if heard.result else {}
        state = {"job_id": job_id, "status": job.status, "home": heard.setting.get("home")}
        terminal.print_json(result | state | {"folders": names})
    elif job.exit_status is None:
        follow, stop = (_command(cluster, "jobs", verb, job_id) for verb in ("logs", "stop"))
        terminal.print_figures({"follow": follow, "stop": stop, "fetch": "; ".join(fetches)})
    elif heard.result:
        print(*heard.result, sep="\n")
        print("That is on the head node. To bring it here:", *fetches, sep="\n  ")
    raise typer.Exit(job.exit_status or 0)


def fetch(
    name: Annotated[
        str, typer.Argument(metavar="ID", help="A run, a tournament, or the job that made it.")
    ],
    address: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="The cluster's dashboard.",
            show_default="ask MLFLOW_TRACKING_URI, or else as for `jobs`",
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the one that is here.")] = False,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Bring a run here from a cluster's head node, or from MLflow."""
    from sparring import remote
    from sparring.players.runs import find_home

    with terminal.progress_line("Fetching"):
        folder, source = remote.fetch(name, address, find_home(home), force)
    report = folder / "report.html"
    figures = {"run_id": folder.name, "source": source, "folder": folder}
    terminal.print_figures(figures | ({"report": report} if report.exists() else {}), as_json)


@jobs.callback()
def _common(context: typer.Context, address: Url = None) -> None:
    context.obj = address


@jobs.command("list")
def list_jobs(
    context: typer.Context, address: Url = None, home: Unused = None, as_json: Json = False
) -> None:
    """List Sparring's jobs on the cluster, newest first."""
    from sparring.infra.jobs import Cluster

    rows = [
        {
            "job_id": job.job_id,
            "status": job.status,
            "started": time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(job.started)),
            "command": job.notes.get("command", ""),
        }
        for job in Cluster(address or context.obj).jobs()
    ]
    if as_json:
        terminal.print_json({"jobs": rows})
    else:
        terminal.print_jobs(rows)


@jobs.command()
def logs(
    context: typer.Context,
    name: JobName,
    follow: Annotated[bool, typer.Option(help="Go on until the job ends.")] = True,
    address: Url = None,
    home: Unused = None,
    as_json: Json = False,
) -> None:
    """Print a job's log. Ctrl-C leaves the job running."""
    from sparring import remote
    from sparring.infra.jobs import Cluster

    cluster, heard, lines = Cluster(address or context.obj), remote.Transcript(), []
    job_id = remote.find_job(cluster, name).job_id
    with terminal.stoppable():
        for line in cluster.log(job_id, follow):
            if (shown := heard.hear(line)) is not None:
                lines.append(shown)
                print(shown, file=sys.stderr if as_json else sys.stdout, flush=True)
    if as_json:
        status, log = cluster.job(job_id).status, "\n".join([*lines, *heard.result])
        terminal.print_json({"job_id": job_id, "status": status, "log": log})
    elif heard.result:
        print(*heard.result, sep="\n")


@jobs.command()
def stop(
    context: typer.Context,
    name: JobName,
    address: Url = None,
    home: Unused = None,
    as_json: Json = False,
) -> None:
    """Have a job save and stop. It can be resumed."""
    from sparring import remote
    from sparring.infra.jobs import Cluster

    cluster = Cluster(address or context.obj)
    with terminal.progress_line("Stopping"):
        job = cluster.stop(remote.find_job(cluster, name).job_id)
    terminal.print_figures({"job_id": job.job_id, "status": job.status}, as_json)


def _folders(arguments: Mapping[str, Any]) -> list[str]:
    """What the command will write, in the head node's home."""
    from sparring.trainers.launch import default_id, run_folder
    from sparring.trainers.seeds import seed_ids

    if "config" not in arguments:
        return [str(arguments["out"])]
    config, seeds = arguments["config"], arguments["seeds"]
    names = [default_id(config) if arguments["run_id"] is None else arguments["run_id"]]
    if seeds not in (None, 1):
        overrides = arguments["overrides"] or ()
        names = list(seed_ids(config, overrides, names[0], seeds, arguments["seed"]).values())
    return [run_folder(Path(), name).name for name in names]


def _follow(cluster: "Cluster", job_id: str, until_begun: bool) -> "Transcript":
    from sparring.infra.errors import OutageError
    from sparring.remote import Transcript

    heard, again = Transcript(), _command(cluster, "jobs", "logs", job_id)
    with terminal.stoppable():
        try:
            for line in cluster.log(job_id):
                if (shown := heard.hear(line)) is not None:
                    print(shown, file=sys.stderr, flush=True)
                if until_begun and heard.has_begun:
                    break
        except KeyboardInterrupt as stop:
            end = _command(cluster, "jobs", "stop", job_id)
            stop.add_note(f"The job itself goes on. To follow it or end it:\n  {again}\n  {end}")
            raise
        except OutageError:
            raise OutageError(f"The cluster has gone silent. If it returns, run: {again}") from None
    if failure := cluster.job(job_id).failure:
        terminal.print_error(f"Ray has ended the job: {failure.strip()}")
    return heard


def _command(cluster: "Cluster", *words: str) -> str:
    from sparring.infra.tracking import without_password

    return shlex.join(["sparring", *words, "--address", without_password(cluster.address)])
