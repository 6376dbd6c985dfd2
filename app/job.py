"""What a submitted job runs on the head node: `python -m sparring.job HOME WORD...`.

Little is imported before the node's packages are checked.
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

from sparring.infra import capacity, fit, tracking
from sparring.infra.cluster import ray_session, usable_cores
from sparring.infra.errors import MISTAKE, ServiceError
from sparring.protocol import OFFERED, PACK, PACKED, RESULT, SETTING

USUAL_HOME = "sparring-runs"
DOWNLOAD_SECONDS = 6 * 3600  # for which an archive waits, if its client goes away


def lasting_home(given: str) -> Path:
    """Never under the job's current folder, which Ray deletes."""
    return Path.home() / Path(given or os.environ.get("SPARRING_HOME") or USUAL_HOME).expanduser()


def run(home: Path, words: list[str]) -> None:
    """A command, in the home, so that a relative --out lasts too."""
    from ray._private.utils import get_num_cpus

    if not tracking.is_shared():
        offered = (item for item in os.environ.items() if item[0].startswith(OFFERED))
        os.environ.update({name.removeprefix(OFFERED): value for name, value in offered})
    try:
        home.mkdir(parents=True, exist_ok=True)
        os.chdir(home)
    except OSError as error:
        raise ServiceError(f"Cannot use {home}: {error.strerror}. Name another --home.") from None
    mlflow = tracking.without_password(tracking.tracking_uri(home))
    print(SETTING + json.dumps({"home": str(home), "mlflow": mlflow}))

    # Ray gives a job's driver one thread. Ours learns while its runners wait, so it may use all.
    threads = max(min(usable_cores(), int(get_num_cpus())), 1)
    os.environ.update(SPARRING_HOME=str(home), OMP_NUM_THREADS=str(threads))
    capacity.log.setLevel(logging.INFO)
    logging.getLogger("sparring").addHandler(logging.StreamHandler())
    logging.getLogger("sparring").propagate = False
    with ray_session(0, os.environ["RAY_ADDRESS"]):
        fit.check_nodes()
        from sparring import cli

        try:
            with contextlib.redirect_stdout(result := io.StringIO()):
                cli.main(words)
        finally:
            for line in result.getvalue().splitlines():
                print(RESULT + line)


def pack(name: str, homes: list[Path]) -> None:
    """Keep an archive of the run where the client can get it, until the job is stopped."""
    import ray

    from sparring.envs.errors import InputError, unknown
    from sparring.league import store, transfer
    from sparring.league.folders import room_in

    with ray_session(0, os.environ["RAY_ADDRESS"]):
        logs = Path(ray._private.worker._global_node.get_logs_dir_path())
    archive = logs / f"sparring-fetch-{os.getpid()}.zip"
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        places = (home / Path(name).expanduser() for home in homes)
        if not (folder := next((p for p in places if (p / store.FILE).is_file()), None)):
            runs = {path.parent.name for home in homes for path in home.glob(f"*/{store.FILE}")}
            raise unknown("run on the cluster:", name, sorted(runs))
        with room_in(logs):
            transfer.pack(folder, archive)
        print(PACKED + json.dumps({"archive": archive.name, "folder": str(folder)}))
        time.sleep(DOWNLOAD_SECONDS)
    except InputError as error:
        raise ServiceError(str(error)) from None
    finally:
        archive.unlink(missing_ok=True)


def main() -> None:
    home, *words = sys.argv[1:]
    try:
        fit.refuse("The cluster's head node", fit.unmet())
        if words[0] == PACK:
            pack(words[1], [lasting_home(given) for given in (*words[2:], home)])
        else:
            run(lasting_home(home), words)
    except ServiceError as error:
        print(f"Error: {error}")
        sys.exit(MISTAKE)


if __name__ == "__main__":
    main()
