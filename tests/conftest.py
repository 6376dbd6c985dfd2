"""Fixtures for all tests: a working directory, one local Ray, and a short trained run."""

import contextlib
import gc
import os
import shutil
import signal
import sqlite3
from pathlib import Path

import pytest
from hypothesis import settings

from sparring.infra.ray.cluster import ray_session
from sparring.infra.tracking.client import NO_TELEMETRY

os.environ.update(NO_TELEMETRY)  # some tests read MLflow's store through its own client
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # and some import onnxruntime themselves
for name in ("SPARRING_HOME", "MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
    os.environ.pop(name, None)

# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ["TUNE_DISABLE_SIGINT_HANDLER"] = "1"  # Tune would leave its handler to later tests

gc.set_threshold(50_000)  # as the command line does, and by this path every child process
paths = [str(Path(__file__).parent / "support/startup"), os.environ.get("PYTHONPATH")]
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_sessionfinish():
    gc.freeze()  # or the exit spends seconds searching the libraries for garbage


@pytest.fixture(scope="session", autouse=True)
def _elsewhere(tmp_path_factory):
    """Work in a temporary folder, so that the default home is not in the checkout."""
    with contextlib.chdir(tmp_path_factory.mktemp("current")):
        yield


@pytest.fixture(scope="session", autouse=True)
def _mlflow_tables_made_once():
    """Give later homes a copy of the first MLflow database, since migrating one takes seconds."""
    from mlflow.store.db import utils

    blank, initialize = (
        sqlite3.connect(":memory:", check_same_thread=False),
        utils._initialize_tables,
    )

    def copying(engine):
        if is_first := not blank.execute("SELECT 1 FROM sqlite_master").fetchone():
            initialize(engine)
        with contextlib.closing(sqlite3.connect(engine.url.database)) as new:
            new.backup(blank) if is_first else blank.backup(new)

    with pytest.MonkeyPatch.context() as patch, contextlib.closing(blank):
        patch.setattr(utils, "_initialize_tables", copying)
        yield


@pytest.fixture(scope="session")
def local_ray():
    """Start one Ray for all tests, with the product's own function."""
    with ray_session(workers=2):
        yield


@pytest.fixture(scope="session")
def trained(local_ray, tmp_path_factory):
    """Return the result of a short run called `short`. Tests must not change its home."""
    from sparring.trainers import train
    from support.runs import SHORT

    return train("forest", SHORT, run_id="short", home=tmp_path_factory.mktemp("home"))


@pytest.fixture
def home(trained, tmp_path):
    """Return a home with a copy of the run `short`, for a test to change."""
    return shutil.copytree(trained.report.parent.parent, tmp_path / "home")
