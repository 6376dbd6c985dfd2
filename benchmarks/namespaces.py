"""Benchmark of a job on a head and two workers, one of which loses its network for 30 seconds.

Each node, and the client, has a network namespace with its own address and no route out. The job
is watched only through its log, its run's folder, MLflow's database and the links' counters.
"""

import argparse
import contextlib
import itertools
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.network import SUBNET, Host, UnavailableError, kill, private_network
from sparring.infra.ray.cluster import loopback_only
from sparring.infra.tracking.client import DATABASE, NO_TELEMETRY
from sparring.league.store.database import FILE
from sparring.players.snapshots.runs import INDEX, RunIndex, snapshot_path

CUT_SECONDS = 30
STEADY_SECONDS = 5  # over which the rates before and after the cut are measured
WINDOW_SECONDS = 3  # over which the workers' traffic is compared
STALL_SECONDS = CUT_SECONDS / 2  # without a new snapshot, after which training counts as stalled
PATIENCE_SECONDS = 180  # for anything that is awaited
LOOPBACK_SETTING = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
GCS_PORT, DASHBOARD_PORT = 6379, 8265
STOPPED = 130  # the exit status of a job that was stopped

RUN = "cut"
SAVE_STEPS, GAMES, PEERS = 10_000, 10, 1
SETTINGS = {
    "time": "20m",
    "workers": 2,
    "games_per_runner": 64,
    "network.hidden": [32],
    "ppo.batch_size": 2_000,
    "ppo.minibatch_size": 1_000,
    "self_play.save_steps": SAVE_STEPS,
    "rating.anchors": ["random"],
    "rating.games": GAMES,
    "rating.peers": PEERS,
    "rating.time_share": 1,
}


class Reading(NamedTuple):
    """The state of the job at one moment."""

    time: float
    step: int
    """The step of the newest snapshot."""
    sent: tuple[int, ...]
    """The bytes that each worker has sent so far."""


@dataclass(frozen=True)
class Outcome:
    """What a job did while one of its workers was cut off."""

    rates: dict[str, float]
    """Steps a second before, during and after the cut."""
    events: dict[str, float]
    """Seconds from the start of the cut to each event."""
    longest_stall: float
    """The most seconds without a new snapshot during the cut."""
    faults: dict[str, list[str]]
    """What each check found wrong. A check that passed has an empty list."""
    log: str


class Cluster:
    """A head without cores, two workers of one core, and a client, each on a host of its own."""

    def __init__(self, hosts: list[Host], folder: Path, variables: dict[str, str]) -> None:
        self.client, self.head, *self.workers = hosts
        self.folder, self._variables = folder, variables
        self.exits: list[tuple[Host, float]] = []
        """Each worker whose `ray start` has exited, with the time."""
        self._nodes: dict[Host, subprocess.Popen[bytes]] = {}
        self._processes: list[subprocess.Popen[bytes]] = []

    def start(self) -> None:
        """Start the nodes, and wait until each has said that it runs."""
        head = ["--head", "--port", str(GCS_PORT), "--num-cpus", "0", "--include-dashboard", "true"]
        head += ["--dashboard-host", self.head.address, "--dashboard-port", str(DASHBOARD_PORT)]
        self._start_node(self.head, *head)
        self._await_nodes()
        for worker in self.workers:
            self._start_worker(worker)
        self._await_nodes()

    def supervise(self) -> None:
        """Start each worker again whose `ray start` has exited, as a container runtime would."""
        for worker in self.workers:
            if self._nodes[worker].poll() is not None:
                self.exits.append((worker, time.monotonic()))
                self._start_worker(worker)

    def sparring(self, *words: str) -> subprocess.Popen[bytes]:
        """Start a command on the client, with a log that is named after its first word."""
        url = f"http://{self.head.address}:{DASHBOARD_PORT}"
        return self._python(self.client, words[0], "sparring", *words, "--address", url)

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def close(self) -> None:
        for process in reversed(self._processes):
            kill(process)

    def _start_worker(self, host: Host) -> None:
        self._start_node(host, "--address", f"{self.head.address}:{GCS_PORT}", "--num-cpus", "1")

    def _start_node(self, host: Host, *words: str) -> None:
        words += ("--node-ip-address", host.address, "--temp-dir", str(self.folder / host.name))
        words += ("--object-store-memory", str(2**28), "--block")
        self._nodes[host] = self._python(host, host.name, "ray.scripts.scripts", "start", *words)

    def _await_nodes(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        for host, process in self._nodes.items():
            while "Ray runtime started" not in self.log(host.name):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{host.name} did not start:\n{self.log(host.name)}")
                time.sleep(0.1)

    def _python(self, host: Host, log: str, *words: str) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-P", "-u", "-m", *words]
        self._processes.append(host.start(command, self._variables, self.folder / f"{log}.log"))
        return self._processes[-1]


@contextlib.contextmanager
def running_cluster(delay_ms: int = 0) -> Iterator[Cluster]:
    """Yield a cluster whose workers' packets are delayed, or raise `UnavailableError`."""
    with contextlib.ExitStack() as stack:
        hosts = stack.enter_context(private_network("client", "head", "worker1", "worker2"))
        # Ray's sockets go in here, so the path must be short whatever TMPDIR is.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        cluster = Cluster(hosts, folder, stack.enter_context(_node_variables()))
        for worker in cluster.workers if delay_ms else ():
            stack.enter_context(worker.delayed(delay_ms))
        stack.callback(cluster.close)
        cluster.start()
        yield cluster


@contextlib.contextmanager
def _node_variables() -> Iterator[dict[str, str]]:
    """Yield the environment of the Ray that Sparring starts, without the loopback setting."""
    with loopback_only() as starting_nodes:
        with starting_nodes():
            variables = {
                name: value
                for name, value in os.environ.items()
                if name not in (LOOPBACK_SETTING, "RAY_ADDRESS", "RAY_API_SERVER_ADDRESS")
                and not name.startswith("MLFLOW_")
                and not name.lower().endswith("_proxy")
            }
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        yield variables | NO_TELEMETRY | {"PATH": path, "RAY_AUTH_MODE": "token"}


class Job:
    """A submitted training run, which is read at short intervals while the caller waits."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self.folder = cluster, cluster.folder / "home" / RUN
        self.readings: list[Reading] = []
        words = [f"{key}={json.dumps(value)}" for key, value in SETTINGS.items()]
        words += ["--run-id", RUN, "--home", str(self.folder.parent), "--json"]
        self._submit = cluster.sparring("submit", "train", "forest", *words)

    def wait_until(self, condition: Callable[[], bool], seconds: float = PATIENCE_SECONDS) -> bool:
        """Return whether the condition came true in time. Raise if the job ends first."""
        deadline = time.monotonic() + seconds
        while True:
            if self._submit.poll() is not None:
                raise RuntimeError(f"The job ended by itself:\n{self._cluster.log('submit')}")
            self._cluster.supervise()
            step = RunIndex.read(self.folder).latest if (self.folder / INDEX).exists() else 0
            sent = tuple(worker.bytes_sent() for worker in self._cluster.workers)
            self.readings.append(Reading(time.monotonic(), step, sent))
            if (is_met := condition()) or time.monotonic() >= deadline:
                return is_met
            time.sleep(0.2)

    def watch(self, seconds: float) -> list[Reading]:
        """Return the readings of the next seconds."""
        first = len(self.readings)
        self.wait_until(lambda: False, seconds)
        return self.readings[first:]

    def uses_both_workers(self) -> bool:
        """Return whether steps have grown of late, with samples from both workers.

        Samples are nearly all that a worker sends, so an idle one sends a tiny share.
        """
        now = self.readings[-1]
        then = next(each for each in self.readings if each.time >= now.time - WINDOW_SECONDS)
        sent = [after - before for before, after in zip(then.sent, now.sent, strict=True)]
        return now.step > then.step and min(sent) > max(sent) / 4

    def stop(self) -> int:
        """Stop the job, and return the exit status of `sparring submit`."""
        self._cluster.sparring("jobs", "stop", RUN).wait(PATIENCE_SECONDS)
        return self._submit.wait(PATIENCE_SECONDS)


def measure(delay_ms: int = 0) -> Outcome:
    """Train, cut a worker off, bring it back, stop the job, and check what the run has kept."""
    with running_cluster(delay_ms) as cluster:
        job, worker = Job(cluster), cluster.workers[-1]
        if not job.wait_until(job.uses_both_workers):
            raise RuntimeError(f"The job did not use both workers:\n{cluster.log('submit')}")
        before = job.watch(STEADY_SECONDS)
        earlier_games = _query(job.folder / FILE, "SELECT * FROM games")

        worker.set_link(up=False)
        during = job.watch(CUT_SECONDS)
        worker.set_link(up=True)
        is_used_again = job.wait_until(job.uses_both_workers)
        after = job.watch(STEADY_SECONDS)
        status, log = job.stop(), cluster.log("submit")

        events = {"the link is back": during[-1].time}
        for count, (host, moment) in enumerate(cluster.exits, 1):
            events[f"restart {count}, of {host.name}"] = moment
        if is_used_again:
            events["both workers send samples"] = after[0].time
        stall = _longest_stall(during)
        result = json.loads(next((line for line in log.splitlines() if line[:2] == '{"'), "{}"))
        steps = RunIndex.read(job.folder).steps
        checks = {
            "no route out": _route_faults([cluster.client, cluster.head, *cluster.workers]),
            "steps grow during the cut": [f"No snapshot came for {stall:.0f} s."]
            * (stall > STALL_SECONDS),
            "the worker is used again": ["It sent no samples."] * (not is_used_again),
            "the job ends cleanly": _ending_faults(status, result, log, steps),
            "each snapshot is kept once": _snapshot_faults(job.folder, steps, job.readings),
            "each rated game is kept once": _game_faults(job.folder, steps, earlier_games),
            "each MLflow step is kept once": _mlflow_faults(job.folder.parent, steps),
        }
        return Outcome(
            {"before": _rate(before), "during": _rate(during), "after": _rate(after)},
            {event: moment - during[0].time for event, moment in events.items()},
            stall,
            {name: list(faults) for name, faults in checks.items()},
            log,
        )


def _rate(readings: list[Reading]) -> float:
    return (readings[-1].step - readings[0].step) / (readings[-1].time - readings[0].time)


def _longest_stall(readings: list[Reading]) -> float:
    changes = [now.time for then, now in itertools.pairwise(readings) if now.step > then.step]
    moments = [readings[0].time, *changes, readings[-1].time]
    return max(now - then for then, now in itertools.pairwise(moments))


def _route_faults(hosts: list[Host]) -> Iterator[str]:
    for host in hosts:
        if (routes := host.routes()) != [f"{SUBNET}.0/24"]:
            yield f"{host.name} has routes to {routes}."


def _ending_faults(
    status: int, result: dict[str, Any], log: str, steps: list[int]
) -> Iterator[str]:
    if status != STOPPED:
        yield f"`sparring submit` exited with {status}."
    if "Traceback" in log:
        yield "The job's log has a traceback."
    wanted = {"status": "stopped", "interrupted": True, "steps": steps[-1], "snapshots": len(steps)}
    for key, value in wanted.items():
        if result.get(key) != value:
            yield f"The result's {key} is {result.get(key)}, and should be {value}."


def _snapshot_faults(run: Path, steps: list[int], readings: list[Reading]) -> Iterator[str]:
    """Yield where the index, the files, the league and the schedule of snapshots disagree."""
    names = [snapshot_path(run, step).name for step in steps]
    yield from _differences("The files", [p.name for p in (run / "snapshots").iterdir()], names)
    stored = _query(run / FILE, "SELECT step FROM players WHERE step IS NOT NULL")
    yield from _differences("The league's players", [step for (step,) in stored], steps)
    if lost := {reading.step for reading in readings} - set(steps):
        yield f"The index has lost the steps {sorted(lost)}."
    for then, now in itertools.pairwise(steps):
        least = 1 if now == steps[-1] else SAVE_STEPS
        if not least <= now - then < 2 * SAVE_STEPS:
            yield f"The snapshot after step {then} is at step {now}."


def _game_faults(run: Path, steps: list[int], earlier: list[tuple[Any, ...]]) -> Iterator[str]:
    """Yield a fault unless each snapshot has one whole match against the anchor and each peer."""
    if lost := set(earlier) - set(_query(run / FILE, "SELECT * FROM games")):
        yield f"{len(lost)} games from before the cut are lost or changed."
    matches = _query(
        run / FILE,
        "SELECT step, COUNT(*) FROM games JOIN matches AS m ON m.id = match "
        "JOIN players AS p ON p.id = json_extract(m.players, '$[1]') GROUP BY match",
    )
    wanted = [(step, GAMES) for n, step in enumerate(steps) for _ in range(1 + min(n, PEERS))]
    yield from _differences("The matches, as (step, games),", matches, wanted)


def _mlflow_faults(home: Path, steps: list[int]) -> Iterator[str]:
    """Yield a fault unless one run has each snapshot's metrics, and no step of a metric twice."""
    if (statuses := _query(home / DATABASE, "SELECT status FROM runs")) != [("KILLED",)]:
        yield f"MLflow should have one run, which was stopped, and has {statuses}."
    points = _query(home / DATABASE, "SELECT key, step FROM metrics")
    yield from _differences("The points", points, list(set(points)))
    yield from _differences("The ratings", [s for key, s in points if key == "league/elo"], steps)
    trained = {step for key, step in points if key == "train/steps_per_second"}
    if missing := set(steps[1:]) - trained:
        yield f"The training metrics lack the steps {sorted(missing)}."


def _differences(what: str, found: list[Any], wanted: list[Any]) -> Iterator[str]:
    if missing := Counter(wanted) - Counter(found):
        yield f"{what} lack {list(missing)}."
    if extra := Counter(found) - Counter(wanted):
        yield f"{what} have too many of {list(extra)}."


def _query(database: Path, sql: str) -> list[tuple[Any, ...]]:
    with contextlib.closing(sqlite3.connect(database, timeout=PATIENCE_SECONDS)) as connection:
        return connection.execute(sql).fetchall()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--delay-ms", type=int, default=0, help="delay each packet that a worker sends by this"
    )
    if (delay_ms := parser.parse_args().delay_ms) < 0:
        parser.error("--delay-ms cannot be negative")
    try:
        outcome = measure(delay_ms)
    except UnavailableError as error:
        sys.exit(f"Cannot run here. {error}")
    print(f"Steps a second, with {delay_ms} ms of delay and one worker cut off for {CUT_SECONDS} s")
    for period, rate in outcome.rates.items():
        print(f"  {period:<36}{rate:>10,.0f}")
    print(f"Longest time without a snapshot during the cut: {outcome.longest_stall:.1f} s")
    print("Seconds from the start of the cut")
    for event, seconds in sorted(outcome.events.items(), key=lambda item: item[1]):
        print(f"  {event:<36}{seconds:>10.1f}")
    print("Checks")
    for check, faults in outcome.faults.items():
        print(f"  {check:<36}{'FAILED' if faults else 'passed':>10}", *faults, sep="\n    ")
    if any(outcome.faults.values()):
        sys.exit(f"The job's log:\n{outcome.log}")


if __name__ == "__main__":
    main()
