"""The local Ray: it stays on this machine, runs tasks, and leaves nothing behind."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import ray

from sparring.infra.errors import ServiceError
from sparring.infra.ray import cluster
from sparring.infra.ray.cluster import LOOPBACK_ONLY
from sparring.infra.ray.workers import run_tasks
from sparring.infra.tracking.client import NO_TELEMETRY
from support.runs import SHORT, python

TRAIN_AND_INSPECT = """
import json, os, sys, time
from pathlib import Path
import ray  # before Sparring, as a user's script might
import psutil
from sparring.trainers import train

found = {}

def look(progress):
    if found:
        return
    # Ray's head writes this line after the point at which it would have asked for metadata.
    log = Path(ray._private.worker._global_node.get_logs_dir_path(), "dashboard.log")
    for _ in range(300):
        if "Usage reporting is disabled" in log.read_text():
            found["head_is_past_metadata"] = True
            break
        time.sleep(0.1)
    found["children"] = [child.pid for child in psutil.Process().children(recursive=True)]
    sockets = [s for s in psutil.net_connections() if s.pid in [os.getpid(), *found["children"]]]
    found["listeners"] = sum(s.status == "LISTEN" for s in sockets)
    found["hosts"] = sorted({end.ip for s in sockets for end in (s.laddr, s.raddr) if end})
    found["token"] = ray._raylet.get_authentication_mode() == ray._raylet.AuthenticationMode.TOKEN

before = {name: os.environ.get(name) for name in ("HOME", "RAY_AUTH_TOKEN")}
train("forest", json.loads(sys.argv[1]), workers=1, on_progress=look)
found["restored"] = all(os.environ.get(name) == value for name, value in before.items())
children = [psutil.Process(pid) for pid in found["children"] if psutil.pid_exists(pid)]
_, alive = psutil.wait_procs(children, timeout=20)
found["left"] = [child.name() for child in alive if child.status() != "zombie"]
print(json.dumps(found))
"""


@pytest.fixture
def unprotected(tmp_path):
    """Provide environment variables without our settings, and with the network tripwire."""
    for name in ("home", "site"):
        (tmp_path / name).mkdir()
    shutil.copy(
        Path(__file__).parents[1] / "support/tripwire.py", tmp_path / "site/sitecustomize.py"
    )
    ours = {*LOOPBACK_ONLY, *NO_TELEMETRY, "RAY_AUTH_TOKEN", "DO_NOT_TRACK"}
    disguises = {"CI", "PYTEST_CURRENT_TEST"}  # MLflow's telemetry stays quiet where it sees these
    return {name: value for name, value in os.environ.items() if name not in ours | disguises} | {
        "HOME": str(tmp_path / "home"),
        "PYTHONPATH": str(tmp_path / "site"),
        "TRIPWIRE_LOG": str(tmp_path / "log"),
    }


def test_the_tripwire_trips(unprotected, tmp_path):
    """Only the audit event is raised: no socket exists."""
    code = """
import sys
try:
    sys.audit("socket.connect", None, ("stand-in.invalid", 80))
except ConnectionRefusedError:
    print("refused")
"""
    assert python(code, env=unprotected) == "refused"
    assert "refused socket.connect stand-in.invalid" in (tmp_path / "log").read_text()


def test_training_stays_on_this_machine_and_out_of_the_users_home(unprotected, tmp_path):
    found = json.loads(python(TRAIN_AND_INSPECT, json.dumps(SHORT), env=unprotected, cwd=tmp_path))
    log = (tmp_path / "log").read_text()
    assert "dashboard.py" in log
    assert found["head_is_past_metadata"]
    assert "refused" not in log
    assert found["listeners"] > 2
    assert set(found["hosts"]) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert (found["token"], found["restored"], found["left"]) == (True, True, [])
    assert not [path for path in (tmp_path / "home").iterdir() if "ray" in path.name]


@pytest.mark.slow
def test_a_run_without_workers_starts_a_ray_only_if_its_user_calls_one(unprotected, tmp_path):
    code = """
import json, os, sys, psutil, ray
from sparring.infra import ray_session
from sparring.trainers import train
def look(progress):
    if progress.done == 1 and not ray.is_initialized():
        print(psutil.Process().children(), ray._private.ray_constants.ENABLE_RAY_CLUSTER)
        with ray_session(0):
            pass
        print(ray.get(ray.put(7)))
        print(ray.util.get_node_ip_address())
train("forest", json.loads(sys.argv[1]), on_progress=look)
print(ray.is_initialized(), os.environ.get("RAY_AUTH_TOKEN"))
"""
    printed = python(code, json.dumps(SHORT), env=unprotected, cwd=tmp_path)
    assert printed.splitlines() == ["[] False", "7", "127.0.0.1", "False None"]
    assert "refused" not in (tmp_path / "log").read_text()


@pytest.mark.slow
def test_ray_can_start_twice_in_one_process():
    code = """
from sparring.infra.ray.workers import run_tasks
for _ in range(2):
    print(sorted(run_tasks(lambda a, b: a**b, [(2, [0]), (3, [1])], [5, 2], workers=1)))
"""
    assert python(code).splitlines() == ["[(2, 32), (3, 9)]"] * 2


def test_tasks_that_are_no_longer_wanted_end_and_leave_their_ray_at_work(local_ray):
    def sleep(seconds):
        time.sleep(seconds)

    for _ in range(30):  # each leaves a task that is just starting
        tasks = run_tasks(sleep, [(0, [])] * 4, [], workers=2)
        assert [next(tasks), next(tasks)] == [(0, None)] * 2
        tasks.close()
    for _ in range(3):  # there would be no core for the third, if the others were still held
        tasks = run_tasks(sleep, [(600, []), (0, [])], [], workers=2)
        assert next(tasks) == (0, None)
        tasks.close()


def test_an_address_joins_that_cluster(local_ray):
    import ray

    code = """
import sys, ray
from sparring.infra.ray.cluster import ray_session
with ray_session(1, sys.argv[1]):
    print(ray.get_runtime_context().get_node_id())
"""
    context = ray.get_runtime_context()
    assert python(code, context.gcs_address) == context.get_node_id()


def test_an_address_with_no_cluster_is_refused():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{unheard.getsockname()[1]}", "no-port"):
            with pytest.raises(ServiceError, match="Cannot join"):
                cluster._join(address)


def test_ctrl_c_while_ray_starts_leaves_nothing_running():
    code = """
import os, signal, psutil, ray
from sparring.infra.ray.cluster import ray_session
connect = ray._private.worker.connect
def interrupted(*args, **kwargs):  # Ray's processes are up, and this one has yet to join them
    os.kill(os.getpid(), signal.SIGINT)
    return connect(*args, **kwargs)
ray._private.worker.connect = interrupted
try:
    with ray_session(1):
        print("went on")
except KeyboardInterrupt:
    print(psutil.wait_procs(psutil.Process().children(), timeout=20)[1])
"""
    assert python(code) == "[]"


def test_ray_works_in_any_tmpdir_and_all_of_it_ends_with_a_killed_driver(tmp_path):
    code = """
import time, ray
from sparring.infra.ray.cluster import ray_session
with ray_session(1):
    print(ray.get(ray.remote(lambda: "working").remote()), flush=True)
    time.sleep(600)
"""
    (folder := tmp_path / ("someone's long folder " * 8).strip()).mkdir()
    options = {"env": os.environ | {"TMPDIR": str(folder)}, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **options) as driver:
        try:
            assert driver.stdout.readline() == "working\n"
            started = psutil.Process(driver.pid).children(recursive=True)
        finally:
            driver.kill()
    assert len(started) > 4
    assert list(folder.glob("ray/session_*/logs"))
    left = psutil.wait_procs(started, timeout=20)[1]  # the agents would try for 60 s at least
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in left)


@pytest.mark.slow
def test_a_gpu_that_torch_cannot_use_gets_no_learner(tmp_path):
    code = """
import functools, ray
from sparring.infra.ray.cluster import ray_session
from sparring.infra.errors import ServiceError
from sparring.trainers.run import resources
from sparring.trainers.config.plan import Plan
from sparring.trainers.config.schema import resolve

def allocate(device):
    settings = resolve(dict(game="forest", num_learners=1, workers=0, device=device))
    try:
        with resources.allocate(Plan.of(settings, None, {}), None) as allocated:
            print(allocated.gpus)
    except ServiceError as error:
        print(repr(str(error)))

ray._private.worker.init = functools.partial(ray.init, num_gpus=1)
with ray_session(1):
    allocate("auto"), allocate("cuda")
    resources._has_cuda = lambda: True
    allocate("auto"), allocate("cpu")
"""
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": "99"}
    auto, cuda, usable, cpu = python(code, env=hidden, cwd=tmp_path).splitlines()
    assert (auto, usable, cpu) == ("0", "1", "0")
    assert "torch cannot use the GPU of the node at 127.0.0.1" in cuda
    assert "resume" not in cuda


def test_workers_that_memory_cannot_hold_are_refused(monkeypatch):
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray._private.worker.init", lambda *_, **__: pytest.fail("Ray was started"))
    with pytest.raises(ServiceError, match="would take 300,000 GB"), cluster.ray_session(10**6):
        pass


def test_a_run_without_workers_does_not_give_a_local_ray_for_a_named_one():
    with cluster.ray_on_demand(), pytest.raises(ServiceError, match="Give it --address"):
        ray.init("127.0.0.1:1")
