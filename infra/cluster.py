"""Starting a local Ray that stays on this machine, or joining a cluster that exists."""

import contextlib
import functools
import logging
import os
import secrets
import site
import socket
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from sparring.infra.errors import ServiceError
from sparring.infra.signals import undisturbed

STDERR = 2
WORKER_GB = 0.3  # about the least that one takes, with torch loaded
LOOPBACK_ONLY = {
    # Despite its name: with 0, Ray listens on loopback and does not swap it for the LAN address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Some ways of starting Ray post one report even when opted out. This is the discard port.
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
}


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def ray_session(workers: int, address: str | None = None) -> Iterator[bool]:
    """Ray, with room for `workers` one-core workers, for the length of a `with` block.

    A Ray that the caller has already started is used as it is, and left running. This yields
    whether the Ray is not one of our own.
    """
    import ray

    if ray.is_initialized():
        yield True
        return
    with contextlib.ExitStack() as stack:
        # Interrupted half way, Ray would leave processes behind. And its own handler of SIGTERM
        # prints a crash dump.
        with undisturbed():
            if address:
                _join(address)
            else:
                stack.enter_context(_local_ray(workers))
            stack.callback(ray.shutdown)
        yield bool(address)


@contextlib.contextmanager
def _local_ray(workers: int) -> Iterator[None]:
    import psutil
    import ray

    if (need := workers * WORKER_GB) > (memory := psutil.virtual_memory().total / 1e9):
        raise ServiceError(
            f"{workers:,} workers would take {need:,.0f} GB, and this machine has {memory:.0f}. "
            f"More than its {usable_cores()} cores gain nothing: lower --workers."
        )
    with kept_local() as starting:
        with starting(), _lean():
            ray.init(
                "local",
                num_cpus=workers,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
            )
        yield


@contextlib.contextmanager
def _lean() -> Iterator[None]:
    """`ray.init` has no arguments for these, and each costs a part of every start.

    Nothing scales this Ray, echoes its logs or shows its dashboard. And beside another Ray, its
    agent would spend three seconds trying for the same port.
    """
    from ray._private import parameter, utils

    usual = parameter.RayParams, utils.get_dashboard_dependency_error
    parameter.RayParams = functools.partial(
        usual[0], no_monitor=True, include_log_monitor=False, dashboard_agent_listen_port=0
    )
    utils.get_dashboard_dependency_error = ImportError  # so its agent loads none of the dashboard
    try:
        yield
    finally:
        parameter.RayParams, utils.get_dashboard_dependency_error = usual


@contextlib.contextmanager
def kept_local() -> Iterator[Callable[[], contextlib.AbstractContextManager[None]]]:
    """The life of a Ray that listens on loopback, contacts nothing, and leaves the home alone.

    Its nodes must be started within a block of the function that this yields.
    """
    from ray._private import ray_constants
    from ray._raylet import AuthenticationTokenLoader

    with contextlib.ExitStack() as stack:
        # Ray's head asks cloud metadata addresses where it runs, whatever it is told about usage
        # statistics, unless its home has this file. In the user's real home, Ray's own tools
        # would take the file to mean an autoscaled cluster. So Ray gets a home of its own.
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sparring-ray-")))
        (home / "ray_bootstrap_config.yaml").write_text("{}\n")
        borrowed_home = {
            "HOME": str(home),
            # Workers must still find packages and compiled code under the real one.
            "PYTHONUSERBASE": site.getuserbase(),
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
        }

        # Authentication stays on, with a token that lives only as long as this Ray.
        stack.enter_context(environment({**LOOPBACK_ONLY, "RAY_AUTH_TOKEN": secrets.token_hex(32)}))
        AuthenticationTokenLoader.instance().reset_cache()
        stack.callback(AuthenticationTokenLoader.instance().reset_cache)

        # This process read the loopback setting when it imported Ray, which may be long ago.
        stack.callback(
            setattr, ray_constants, "ENABLE_RAY_CLUSTER", ray_constants.ENABLE_RAY_CLUSTER
        )
        ray_constants.ENABLE_RAY_CLUSTER = False

        yield lambda: environment(borrowed_home)


def _join(address: str) -> None:
    import ray

    try:
        if address != "auto":  # Ray itself would go on trying for minutes
            url = urlsplit(address if "://" in address else f"//{address}")
            if not (url.hostname and url.port):
                raise ValueError("an address is HOST:PORT")
            socket.create_connection((url.hostname, url.port), timeout=10).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, ray.exceptions.AuthenticationError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise ServiceError(
            f"Cannot join the Ray cluster at {address}: {cause}.\n"
            "Check the address, or leave it out to run on this machine."
        ) from None


@contextlib.contextmanager
def muted(phrase: bytes) -> Iterator[None]:
    """Drop the lines with `phrase` that Ray's core writes straight to stderr. Others come late."""
    sys.stderr.flush()
    with tempfile.TemporaryFile() as held, os.fdopen(os.dup(STDERR), "wb") as real:
        os.dup2(held.fileno(), STDERR)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(real.fileno(), STDERR)
            held.seek(0)
            real.writelines(line for line in held if phrase not in line)


@contextlib.contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
