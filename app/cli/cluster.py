"""The commands for a Ray cluster: `submit`, `jobs` and `fetch`."""

import json
import shlex
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sparring.cli import terminal
from sparring.cli.options import Home, IgnoredHome, Json

if TYPE_CHECKING:
    from sparring.infra.ray.jobs import JobsClient
    from sparring.jobs.client import JobLog

SUBMITTABLE = ("train", "exploit", "sweep", "tournament")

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
    """Run `train`, `exploit`, `sweep` or `tournament` as a job on a Ray cluster."""
    from sparring.core.errors import unknown_name
    from sparring.infra.ray.jobs import JobsClient
    from sparring.jobs import client
    from sparring.jobs.files import files_for
    from sparring.league.tournaments.launch import default_name

    if words[0] not in SUBMITTABLE:
        raise unknown_name("command to submit", words[0], SUBMITTABLE)
    commands: Any = context.find_root().command
    arguments = commands.get_command(context, words[0]).make_context(words[0], words[1:]).params
    if words[0] == "tournament" and not arguments["out"]:
        arguments["out"] = default_name(arguments["resume"], arguments["add"])
        words = [*words, "--out", arguments["out"]]
    with terminal.progress_line("Submitting"):
        files, names = files_for(arguments, ship or []), _output_folders(arguments)
        cluster = JobsClient(address)
        job_id = client.submit(cluster, words + ["--json"] * as_json, names, home, files)
    print(f"Submitted as the job {job_id}", file=sys.stderr)

    job_log = _follow(cluster, job_id, until_begun=detach)
    job, fetches = cluster.job(job_id), [_command(cluster, "fetch", name) for name in names]
    if as_json:
        result = json.loads(job_log.result[0]) if job_log.result else {}
        state = {"job_id": job_id, "status": job.status, "home": job_log.locations.get("home")}
        terminal.print_json(result | state | {"folders": names})
    elif job.exit_status is None:
        follow, stop = (_command(cluster, "jobs", verb, job_id) for verb in ("logs", "stop"))
        terminal.print_values({"follow": follow, "stop": stop, "fetch": "; ".join(fetches)})
    elif job_log.result:
        print(*job_log.result, sep="\n")
        print("That is on the head node. To bring it here:", *fetches, sep="\n  ")
    raise typer.Exit(job.exit_status or 0)


def fetch(
    name: Annotated[
        str, typer.Argument(metavar="ID", help="A run, tournament or sweep, or its job.")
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
    from sparring.jobs import client
    from sparring.players.snapshots.runs import find_home

    with terminal.progress_line("Fetching"):
        folder, source = client.fetch(name, address, find_home(home), force)
    report = folder / "report.html"
    values = {"run_id": folder.name, "source": source, "folder": folder}
    terminal.print_values(values | ({"report": report} if report.exists() else {}), as_json)


@jobs.callback()
def _common(context: typer.Context, address: Url = None) -> None:
    context.obj = address


@jobs.command("list")
def list_jobs(
    context: typer.Context, address: Url = None, home: IgnoredHome = None, as_json: Json = False
) -> None:
    """List Sparring's jobs on the cluster, newest first."""
    from sparring.infra.ray.jobs import JobsClient

    rows = [
        {
            "job_id": job.job_id,
            "status": job.status,
            "started": time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(job.started)),
            "command": job.notes.get("command", ""),
        }
        for job in JobsClient(address or context.obj).jobs()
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
    home: IgnoredHome = None,
    as_json: Json = False,
) -> None:
    """Print a job's log. Ctrl-C leaves the job running."""
    from sparring.infra.ray.jobs import JobsClient
    from sparring.jobs import client

    cluster, job_log, lines = JobsClient(address or context.obj), client.JobLog(), []
    job_id = client.find_job(cluster, name).job_id
    with terminal.interruptible():
        for line in cluster.log(job_id, follow):
            if (shown := job_log.parse_line(line)) is not None:
                lines.append(shown)
                print(shown, file=sys.stderr if as_json else sys.stdout, flush=True)
    if as_json:
        status, log = cluster.job(job_id).status, "\n".join([*lines, *job_log.result])
        terminal.print_json({"job_id": job_id, "status": status, "log": log})
    elif job_log.result:
        print(*job_log.result, sep="\n")


@jobs.command()
def stop(
    context: typer.Context,
    name: JobName,
    address: Url = None,
    home: IgnoredHome = None,
    as_json: Json = False,
) -> None:
    """Have a job save and stop. It can be resumed."""
    from sparring.infra.ray.jobs import JobsClient
    from sparring.jobs import client

    cluster = JobsClient(address or context.obj)
    with terminal.progress_line("Stopping"):
        job = cluster.stop(client.find_job(cluster, name).job_id)
    terminal.print_values({"job_id": job.job_id, "status": job.status}, as_json)


def _output_folders(arguments: Mapping[str, Any]) -> list[str]:
    """Return the names of the folders that the command will write in the head node's home."""
    from sparring.trainers.run import exploit
    from sparring.trainers.run.launch import default_id, run_folder
    from sparring.trainers.run.multi_seed import seed_ids
    from sparring.trainers.sweeps import launch as sweeps

    if "config" not in arguments:
        return [str(arguments["out"])]
    config, seeds, names = arguments["config"], arguments.get("seeds"), [arguments["run_id"]]
    if arguments["run_id"] is None and "player" in arguments:
        names = [exploit.default_id(arguments["game"], arguments["player"])]
    elif arguments["run_id"] is None and "trials" in arguments:
        names = [sweeps.default_id(config)]
    elif arguments["run_id"] is None:
        names = [default_id(config)]
    if seeds not in (None, 1):
        overrides = arguments["overrides"] or ()
        first, encoding = arguments["seed"], arguments["encoding"]
        names = list(seed_ids(config, overrides, names[0], seeds, first, encoding).values())
    return [run_folder(Path(), name).name for name in names]


def _follow(cluster: "JobsClient", job_id: str, until_begun: bool) -> "JobLog":
    """Print a job's log to stderr until the job ends, or only until it has begun its work."""
    from sparring.infra.errors import OutageError
    from sparring.jobs.client import JobLog

    job_log, again = JobLog(), _command(cluster, "jobs", "logs", job_id)
    with terminal.interruptible():
        try:
            for line in cluster.log(job_id):
                if (shown := job_log.parse_line(line)) is not None:
                    print(shown, file=sys.stderr, flush=True)
                if until_begun and job_log.has_begun:
                    break
        except KeyboardInterrupt as stop:
            end = _command(cluster, "jobs", "stop", job_id)
            stop.add_note(f"The job itself goes on. To follow it or end it:\n  {again}\n  {end}")
            raise
        except OutageError:
            raise OutageError(f"The cluster has gone silent. If it returns, run: {again}") from None
    if failure := cluster.job(job_id).failure:
        terminal.print_error(f"Ray has ended the job: {failure.strip()}")
    return job_log


def _command(cluster: "JobsClient", *words: str) -> str:
    """Return the command line that runs `sparring WORDS` against this cluster."""
    from sparring.infra.tracking.client import without_password

    return shlex.join(["sparring", *words, "--address", without_password(cluster.address)])
