"""A private network of Linux namespaces, whose hosts reach each other and nothing else.

The bridge has a namespace of its own, so nothing on this machine's own network changes. No
namespace has a name: each is held by a process, which ends when this one does, even by SIGKILL.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

TOOLS = ("ip", "nsenter", "setpriv", "unshare")
SUBNET = "10.200.0"
BRIDGE, INTERFACE = "bridge0", "eth0"
# The kernel kills every process of a PID namespace when its first one ends. That is a shell, which
# reaps orphans, and which is killed when the thread that started the command ends.
OWN_PID_NAMESPACE = (
    *("setpriv", "--pdeathsig", "KILL"),
    *("unshare", "--pid", "--kill-child", "--mount-proc"),
    *("sh", "-c", '"$@"; exit $?', "sh"),
)


class UnavailableError(Exception):
    """This machine lacks a tool, a right or a kernel feature that the network needs."""


@dataclass(frozen=True)
class Namespace:
    """A network namespace, which is known by the id of the process that holds it."""

    pid: int

    def enter(self) -> list[str]:
        """Return the words that make the command after them run in this namespace."""
        as_root = ["--user", "--preserve-credentials"] if os.geteuid() else []
        return ["nsenter", "--target", str(self.pid), *as_root, "--net"]

    def run(self, *words: str) -> str:
        """Run a command that configures or reads the network, and return what it prints."""
        done = subprocess.run([*self.enter(), *words], capture_output=True, text=True)
        if done.returncode:
            raise UnavailableError(f"`{' '.join(words)}` failed: {done.stderr.strip()}")
        return done.stdout


@dataclass(frozen=True)
class Host:
    """A namespace with one address, and one link to the bridge's port of the same name."""

    name: str
    address: str
    namespace: Namespace
    switch: Namespace

    def start(
        self, words: Sequence[str], variables: Mapping[str, str], log: Path
    ) -> subprocess.Popen[bytes]:
        """Start a command in the folder of its log. Whatever it starts ends with it."""
        with log.open("ab") as output:
            return subprocess.Popen(
                [*self.namespace.enter(), *OWN_PID_NAMESPACE, *words],
                env=variables,
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def set_link(self, up: bool) -> None:
        """Connect or disconnect the host at the bridge. It keeps its address either way."""
        self.switch.run("ip", "link", "set", "dev", self.name, "up" if up else "down")

    @contextlib.contextmanager
    def delayed(self, milliseconds: int) -> Iterator[None]:
        """Delay every packet that the host sends, by a delay line before the bridge."""
        near, far, local = (f"{self.name}-{part}" for part in ("near", "far", "local"))
        relay = sys.executable, str(Path(__file__).with_name("delay_line.py"))
        with _holder(*self.switch.enter(), *relay, near, far, str(milliseconds)):
            self.switch.run("ip", "link", "add", "name", local, "up", "type", "bridge")
            for port, bridge in ((self.name, local), (near, local), (far, BRIDGE)):
                self.switch.run("ip", "link", "set", "dev", port, "master", bridge, "up")
            yield

    def bytes_sent(self) -> int:
        """Return the number of bytes that the host has sent over its link."""
        lines = Path(f"/proc/{self.namespace.pid}/net/dev").read_text().splitlines()
        counters = dict(line.strip().split(":") for line in lines[2:])
        return int(counters[INTERFACE].split()[8])

    def routes(self) -> list[str]:
        """Return the destination of each of the host's IPv4 routes."""
        return [route["dst"] for route in json.loads(self.namespace.run("ip", "-json", "route"))]


def kill(process: subprocess.Popen[bytes]) -> None:
    """Kill a command that a host has started, and wait until all of its processes have ended."""
    if process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            started = psutil.Process(process.pid)
            for first in started.children() or [started]:
                first.kill()
    process.wait()


@contextlib.contextmanager
def private_network(*names: str) -> Iterator[list[Host]]:
    """Yield a host for each name, or raise `UnavailableError` with the reason.

    For anyone but root, the network belongs to a new user namespace.
    """
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        raise UnavailableError(f"Network namespaces need Linux with {', '.join(missing)}.")
    with contextlib.ExitStack() as stack:
        as_root = ["--user", "--map-root-user"] if os.geteuid() else []
        switch = stack.enter_context(_namespace("unshare", *as_root, "--net"))
        switch.run(*OWN_PID_NAMESPACE, "true")
        switch.run("ip", "link", "add", "name", BRIDGE, "up", "type", "bridge")
        hosts = []
        for number, name in enumerate(names, 1):
            inside = stack.enter_context(_namespace(*switch.enter(), "unshare", "--net"))
            host = Host(name, f"{SUBNET}.{number}", inside, switch)
            peer = ("peer", "name", INTERFACE, "netns", str(inside.pid))
            switch.run("ip", "link", "add", "name", name, "type", "veth", *peer)
            switch.run("ip", "link", "set", "dev", name, "master", BRIDGE, "up")
            inside.run("ip", "address", "add", f"{host.address}/24", "dev", INTERFACE)
            for device in ("lo", INTERFACE):
                inside.run("ip", "link", "set", "dev", device, "up")
            hosts.append(host)
        yield hosts


@contextlib.contextmanager
def _namespace(*unshare: str) -> Iterator[Namespace]:
    """Yield the namespace that a command makes, held by a process that waits on a pipe."""
    with _holder(*unshare, "sh", "-c", "echo; read _") as pid:
        yield Namespace(pid)


@contextlib.contextmanager
def _holder(*command: str) -> Iterator[int]:
    """Yield the id of a process that prints a line once it is ready, and ends with its stdin."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, start_new_session=True
    ) as holder:
        assert holder.stdout is not None
        if not holder.stdout.readline():
            cause = holder.communicate()[1].strip().rpartition("\n")[2]
            raise UnavailableError(f"This machine refuses a part of the network: {cause}")
        yield holder.pid
