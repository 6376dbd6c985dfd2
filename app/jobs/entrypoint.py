"""The entry point of a job on the head node: `python -m sparring.jobs.entrypoint HOME WORD...`.

Little is imported before the node's packages are checked, so that a missing one is named.
"""

import contextlib
import io
import json
import logging
import os
import signal
import sys
import time
from pathlib import Path

from sparring.infra.errors import USER_ERROR_STATUS, ServiceError
from sparring.infra.ray import capacity, requirements
from sparring.infra.ray.cluster import ray_session, usable_cores
from sparring.infra.tracking import client as tracking
from sparring.jobs.protocol import (
    FILE_VARIABLES,
    FORWARD_PREFIX,
    LOCATIONS_PREFIX,
    PACK_COMMAND,
    PACKED_PREFIX,
    RESULT_PREFIX,
    S3_VARIABLES,
)

DEFAULT_HOME = "sparring-runs"
DOWNLOAD_SECONDS = 6 * 3600  # for which an archive waits, if its client goes away


def resolve_home(given: str) -> Path:
    """Return the job's home. It is never under the job's current folder, which Ray deletes."""
    return Path.home() / Path(given or os.environ.get("SPARRING_HOME") or DEFAULT_HOME).expanduser()


def forwarded_variables() -> dict[str, str]:
    """Return the client's MLflow variables, with the paths that its certificates have here."""
    forwarded = {
        k.removeprefix(FORWARD_PREFIX): v
        for k, v in os.environ.items()
        if k.startswith(FORWARD_PREFIX)
    }
    for name in forwarded.keys() & FILE_VARIABLES:
        from sparring.core.user_code.job_files import local_path

        forwarded[name] = str(local_path(forwarded[name]).absolute())
    return forwarded


def apply_forwarded_variables() -> None:
    """Use the client's MLflow if this node names none, and then likewise its S3 store."""
    if tracking.has_tracking_uri():
        return
    forwarded = forwarded_variables()
    if os.environ.get(tracking.S3_ENDPOINT):
        forwarded = {k: v for k, v in forwarded.items() if k not in S3_VARIABLES}
    if "AWS_ACCESS_KEY_ID" in forwarded:
        for name in ("AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"):  # which belong to this node's key
            os.environ.pop(name, None)
    os.environ.update(forwarded)


def run(home: Path, words: list[str]) -> None:
    """Run `sparring WORDS` in the home, so that a relative --out outlives the job too."""
    from ray._private.utils import get_num_cpus

    apply_forwarded_variables()
    try:
        home.mkdir(parents=True, exist_ok=True)
        os.chdir(home)
    except OSError as error:
        raise ServiceError(f"Cannot use {home}: {error.strerror}. Name another --home.") from None
    mlflow = tracking.without_password(tracking.tracking_uri(home))
    print(LOCATIONS_PREFIX + json.dumps({"home": str(home), "mlflow": mlflow}))

    # Ray gives a job's driver one thread. Ours learns while its runners wait, so it may use all.
    threads = max(min(usable_cores(), int(get_num_cpus())), 1)
    os.environ.update(SPARRING_HOME=str(home), OMP_NUM_THREADS=str(threads))
    capacity.log.setLevel(logging.INFO)
    logging.getLogger("sparring").addHandler(logging.StreamHandler())
    logging.getLogger("sparring").propagate = False
    with ray_session(0, os.environ["RAY_ADDRESS"]):
        requirements.check_nodes()
        from sparring import cli

        try:
            with contextlib.redirect_stdout(result := io.StringIO()):
                cli.main(words)
        finally:
            for line in result.getvalue().splitlines():
                print(RESULT_PREFIX + line)


def pack(name: str, homes: list[Path]) -> None:
    """Keep archives of the run, or a sweep and its runs, for the client until the job stops."""
    import ray

    from sparring.core.errors import InputError, unknown_name
    from sparring.league.store import transfer
    from sparring.league.store.folders import explain_write_errors
    from sparring.league.sweeps.record import members_of

    with ray_session(0, os.environ["RAY_ADDRESS"]):
        logs = Path(ray._private.worker._global_node.get_logs_dir_path())
    archives: dict[Path, Path] = {}
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        candidates = (home / Path(name).expanduser() for home in homes)
        if not (folder := next(filter(transfer.is_transferable, candidates), None)):
            runs = {p.name for home in homes for p in home.glob("*") if transfer.is_transferable(p)}
            raise unknown_name("run on the cluster:", name, sorted(runs))
        members = filter(transfer.is_transferable, map(folder.with_name, members_of(folder)))
        for number, each in enumerate([folder, *members]):
            archives[each] = logs / f"sparring-fetch-{os.getpid()}-{number}.zip"
            with explain_write_errors(logs):
                transfer.pack(each, archives[each])
        names = {each.name: archive.name for each, archive in archives.items()}
        info = {"archive": names.pop(folder.name), "folder": str(folder), "members": names}
        print(PACKED_PREFIX + json.dumps(info))
        time.sleep(DOWNLOAD_SECONDS)
    except InputError as error:
        raise ServiceError(str(error)) from None
    finally:
        for archive in archives.values():
            archive.unlink(missing_ok=True)


def main() -> None:
    home, *words = sys.argv[1:]
    try:
        requirements.raise_if_unmet("The cluster's head node", requirements.unmet())
        if words[0] == PACK_COMMAND:
            pack(words[1], [resolve_home(given) for given in (*words[2:], home)])
        else:
            run(resolve_home(home), words)
    except ServiceError as error:
        print(f"Error: {error}")
        sys.exit(USER_ERROR_STATUS)


if __name__ == "__main__":
    main()
