"""MLflow's SQLite file, when it is new, old, newer, half made or read-only."""

import contextlib
import os
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy
from alembic import command
from mlflow.store.db import utils

from sparring.infra.errors import ServiceError
from sparring.infra.tracking import database
from sparring.infra.tracking.client import client_for, tracking_uri
from sparring.infra.tracking.tracker import Tracker


def execute(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        return db.execute(sql).fetchall()


@pytest.fixture(scope="module")
def _old():
    """Return the bytes of a database that lacks MLflow's last five migrations."""
    db = sqlite3.connect(":memory:")
    engine = sqlalchemy.create_engine(
        "sqlite://", creator=lambda: db, poolclass=sqlalchemy.StaticPool
    )
    utils.InitialBase.metadata.create_all(engine)
    config = utils._get_alembic_config("sqlite://")
    with engine.connect() as config.attributes["connection"]:
        command.upgrade(config, database._revisions()[5])
    db.execute("INSERT INTO experiments (name, lifecycle_stage) VALUES ('kept', 'active')")
    db.commit()
    return db.serialize()


@pytest.fixture
def old(_old, tmp_path):
    (tmp_path / "mlflow.db").write_bytes(_old)
    return tmp_path / "mlflow.db"


@pytest.mark.parametrize("shared", [False, True])
def test_several_commands_at_once_share_one_new_database(tmp_path, monkeypatch, shared):
    def start(number):
        together.wait()
        tracker = Tracker(tmp_path, "game", f"run {number}")
        tracker.close("FINISHED")
        return tracker.run_id

    if shared:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(tmp_path / "shared"))
    together = threading.Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        ids = list(pool.map(start, range(4)))
    runs = [client_for(tmp_path).get_run(run_id).info for run_id in ids]
    assert {(run.experiment_id, run.status) for run in runs} == {("1", "FINISHED")}


def test_an_older_database_is_backed_up_and_upgraded_even_after_an_interruption(
    old, monkeypatch, caplog
):
    def interrupted(engine):
        execute(engine.url.database, "DROP TABLE runs")
        raise KeyboardInterrupt

    before = old.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(utils, "_upgrade_db", interrupted)
        with pytest.raises(KeyboardInterrupt):
            client_for(old.parent)
    assert old.read_bytes() == before
    assert client_for(old.parent).get_experiment_by_name("kept")
    (backup,) = old.parent.glob("*.bak")
    assert execute(backup, "SELECT * FROM alembic_version") == [(database._revisions()[5],)]
    assert backup.name in caplog.text


def test_a_database_that_was_left_half_made_is_made_again(old):
    execute(old, "DELETE FROM experiments")
    execute(old, f"UPDATE alembic_version SET version_num = '{database._revisions()[-2]}'")
    assert Tracker(old.parent, "game", "run").run_id


def test_a_newer_database_and_the_users_own_are_left_as_they_are(old, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", tracking_uri(old.parent))
        with pytest.raises(ServiceError, match=r"older MLflow.*\n.*mlflow db upgrade"):
            client_for(old.parent)
    execute(old, "UPDATE alembic_version SET version_num = 'of the future'")
    before = old.read_bytes()
    with pytest.raises(ServiceError, match=r"newer MLflow.*\n.*--upgrade mlflow"):
        client_for(old.parent)
    assert old.read_bytes() == before


def test_a_read_only_database_is_not_called_damaged(tmp_path, monkeypatch):
    client_for(tmp_path)
    # Permissions do not bind root.
    monkeypatch.setattr(os, "access", lambda path, _: path != tmp_path / "mlflow.db")
    with pytest.raises(ServiceError, match=r"mlflow\.db is read-only"):
        Tracker(tmp_path, "game", "run")
