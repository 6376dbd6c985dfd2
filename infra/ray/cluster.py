"""Starting a local Ray that stays on this machine, or joining a cluster that exists."""

import contextlib
import functools
import logging
import os
import secrets
import site
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

from sparring.infra.errors import ServiceError
from sparring.infra.memory import total_memory
from sparring.infra.signals import defer_signals

STDERR = 2
WORKER_GB = 0.3  # about the least memory that a worker takes, with torch loaded
MAX_SOCKET_PARENT = 60  # bytes. A Unix socket's whole path may have 103 on macOS, and 107 on Linux
LOOPBACK_ONLY = {
    # Despite its name: with 0, Ray listens on loopback and does not swap it for the LAN address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Some ways of starting Ray post one report even when opted out. This is the discard port.
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
}


def usable_cores() -> int:
    """Return the number of cores on which this process may run."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def ray_session(workers: int, address: str | None = None) -> Iterator[bool]:
    """Start a local Ray for `workers` one-core workers, or join `address`, for a `with` block.

    A Ray that the caller has already started is used as it is, and left running. The block gets
    True if the Ray was not started here, so that other work may be using it.
    """
    import ray

    if ray.is_initialized():
        yield True
        return
    with contextlib.ExitStack() as stack:
        # Interrupted half way, Ray would leave processes behind. And its own handler of SIGTERM
        # prints a crash dump.
        with defer_signals():
            if address:
                _join(address)
            else:
                stack.enter_context(_local_ray(workers))
            stack.callback(ray.shutdown)
        yield bool(address)


@contextlib.contextmanager
def ray_on_demand() -> Iterator[None]:
    """Start a local Ray only if something in the block calls it, and keep it until the block ends.

    Work that needs no Ray is spared the seconds that starting and stopping one take. Two patches
    are for safety, and so only one thread may use this. Ray would call `ray.init` itself, with
    defaults that reach the network, and even without a node it looks for the route to the internet.
    """
    import ray
    from ray._private import ray_constants

    def start(address: str | None = None, **_: Any) -> Any:
        if address not in (None, "local"):
            raise ServiceError(f"A run cannot change to the Ray at {address}. Give it --address.")
        stack.enter_context(ray_session(usable_cores()))
        return _init(ignore_reinit_error=True)

    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        stack.enter_context(mock.patch.object(ray, "init", start))
        yield


def _init(address: str | None = None, **options: Any) -> Any:
    """Call the real `ray.init` quietly, even inside `ray_on_demand`."""
    from ray._private.worker import init

    return init(address, log_to_driver=False, logging_level=logging.ERROR, **options)


@contextlib.contextmanager
def _local_ray(workers: int) -> Iterator[None]:
    """Start a Ray that stays on this machine, after checking that its workers fit in memory."""
    if (need := workers * WORKER_GB) > (memory := total_memory() / 1e9):
        raise ServiceError(
            f"{workers:,} workers would take {need:,.0f} GB, and this machine has {memory:.0f}. "
            f"More than its {usable_cores()} cores gain nothing: lower --workers."
        )
    with loopback_only() as starting_nodes, _socket_folder() as sockets, _process_group() as group:
        with starting_nodes(), _patched_start(sockets, group):
            _init("local", num_cpus=workers, include_dashboard=False)
        yield


@contextlib.contextmanager
def _socket_folder() -> Iterator[Path]:
    """Yield a private folder with a path short enough for Ray's sockets, whatever TMPDIR is."""
    is_short = len(os.fsencode(tempfile.gettempdir())) <= MAX_SOCKET_PARENT
    with tempfile.TemporaryDirectory(prefix="sparring-", dir=None if is_short else "/tmp") as name:
        yield Path(name)


@contextlib.contextmanager
def _process_group() -> Iterator[int]:
    """Yield a new process group that is killed when the block ends, or when this process does.

    Its leader waits on a pipe, and so notices even a SIGKILL. Left to themselves, Ray's agents
    spend a minute or more trying to report that the rest of Ray has gone.
    """
    command = ["/bin/sh", "-c", "read _; kill -9 0"]
    leader = subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0)
    try:
        yield leader.pid
    finally:
        leader.communicate(b"\n")


@contextlib.contextmanager
def _patched_start(sockets: Path, group: int) -> Iterator[None]:
    """Patch Ray's internals, for safety, with settings that `ray.init` has no arguments for.

    - Its sockets go in a folder with a short path. Under a long TMPDIR, Ray would not start.
    - Its processes join `group`, so that none outlives a driver that is killed.
    - Its agent takes any free port, and not the fixed one that another Ray on this machine needs.

    For speed, it also goes without the monitors of the autoscaler and of logs, which it never uses.
    """
    from ray._private import parameter, services

    ray_params, popen = parameter.RayParams, services.ConsolePopen
    overrides = {
        "dashboard_agent_listen_port": 0,
        "no_monitor": True,
        "include_log_monitor": False,
        "plasma_store_socket_name": str(sockets / "plasma"),
        "raylet_socket_name": str(sockets / "raylet"),
    }

    def with_overrides(**given: Any) -> Any:
        return ray_params(**given | overrides)

    parameter.RayParams = with_overrides
    services.ConsolePopen = functools.partial(popen, process_group=group)
    try:
        yield
    finally:
        parameter.RayParams, services.ConsolePopen = ray_params, popen


@contextlib.contextmanager
def loopback_only() -> Iterator[Callable[[], contextlib.AbstractContextManager[None]]]:
    """Make a Ray listen on loopback, contact nothing, and leave the user's home alone.

    The block must last as long as that Ray. It gets a function that returns a context manager,
    inside which the nodes must be started.

    This changes two of Ray's internals, both for safety: a stale `ENABLE_RAY_CLUSTER` would make
    Ray listen on the LAN, and a cached token would be used in place of this Ray's own.
    """
    from ray._private import ray_constants
    from ray._raylet import AuthenticationTokenLoader

    with contextlib.ExitStack() as stack:
        # Ray's head asks cloud metadata addresses where it runs, whatever it is told about usage
        # statistics, unless its home has this file. In the user's real home, Ray's own tools
        # would take the file to mean an autoscaled cluster. So Ray gets a home of its own.
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sparring-ray-")))
        (home / "ray_bootstrap_config.yaml").write_text("{}\n")
        temporary_home = {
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

        yield lambda: environment(temporary_home)


def _join(address: str) -> None:
    """Connect to an existing cluster, and fail quickly if nothing listens at its address."""
    import ray

    try:
        if address != "auto":  # Ray itself would go on trying for minutes
            url = urlsplit(address if "://" in address else f"//{address}")
            if not (url.hostname and url.port):
                raise ValueError("an address is HOST:PORT")
            socket.create_connection((url.hostname, url.port), timeout=10).close()
        _init(address)
    except (OSError, ValueError, ray.exceptions.AuthenticationError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise ServiceError(
            f"Cannot join the Ray cluster at {address}: {cause}.\n"
            "Check the address, or leave it out to run on this machine."
        ) from None


@contextlib.contextmanager
def filter_stderr(phrase: bytes) -> Iterator[None]:
    """Drop the lines with `phrase` from stderr, including those that Ray's C++ core writes.

    All other lines are held back until the block ends.
    """
    sys.stderr.flush()
    with tempfile.TemporaryFile() as buffer, os.fdopen(os.dup(STDERR), "wb") as real:
        os.dup2(buffer.fileno(), STDERR)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(real.fileno(), STDERR)
            buffer.seek(0)
            real.writelines(line for line in buffer if phrase not in line)


@contextlib.contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for the length of a block."""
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
