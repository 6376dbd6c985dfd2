"""Tests of the Docker Compose stack and the KubeRay RayJob in infra/deploy."""

import os
import re
import shlex
import shutil
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer
import yaml

from sparring import cli
from sparring.core.user_code import job_files
from sparring.infra.ray.cluster import LOOPBACK_ONLY
from sparring.infra.ray.package import FOLDERS
from sparring.infra.tracking.client import NO_TELEMETRY
from sparring.jobs import client, entrypoint
from support.runs import python

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "infra" / "deploy"


def test_compose_publishes_on_loopback_and_has_no_password_of_its_own():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"].values()
    ports = [port for service in services for port in service.get("ports", ())]
    assert [port.rsplit(":", 2)[0] for port in ports] == ["127.0.0.1"] * 2
    for service in services:
        (secret,) = (v for k, v in service["environment"].items() if re.search("TOKEN|PASSWORD", k))
        assert re.fullmatch(r"\$\{\w+:\?.*\}", secret)


def test_the_image_is_built_from_the_root_with_every_source_folder():
    build = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["head"]["build"]
    assert (DEPLOY / build["context"]).resolve() == ROOT.resolve()
    assert ROOT / build["dockerfile"] == DEPLOY / "Dockerfile"
    rules = (DEPLOY / "Dockerfile.dockerignore").read_text().splitlines()
    assert {f"!{folder}" for folder in ("app", *FOLDERS)} <= set(rules)


def test_a_job_imports_nothing_heavy_before_it_has_checked_the_nodes_packages():
    loaded = python("import sys, sparring.jobs.entrypoint; print(*sys.modules)").split()
    assert not {"mlflow", "numba", "numpy", "pydantic", "ray", "torch", "typer"} & set(loaded)


def test_the_image_calls_nobody_and_the_rayjob_names_its_ray():
    image = (DEPLOY / "Dockerfile").read_text()
    for name, value in (LOOPBACK_ONLY | NO_TELEMETRY).items():
        assert (f"{name}={value}" in image) != name.endswith("_CLUSTER")
    _, rayjob = yaml.safe_load_all((DEPLOY / "rayjob.yaml").read_text())
    assert rayjob["spec"]["rayClusterSpec"]["rayVersion"] == metadata.version("ray")


def test_the_rayjob_is_one_command_that_starts_or_continues_its_run():
    _, rayjob = yaml.safe_load_all((DEPLOY / "rayjob.yaml").read_text())
    program, command, *words = shlex.split(rayjob["spec"]["entrypoint"])
    arguments = typer.main.get_command(cli.app).commands[command].make_context("", words).params
    assert (program, command, arguments["auto_resume"]) == ("sparring", "train", True)
    assert list(arguments["overrides"]) == ["time=2h"]


def test_a_job_gets_mlflows_variables_and_certificates(tmp_path, monkeypatch):
    def submit(label, words, folder, notes, variables):
        shutil.copytree(folder, tmp_path / "head")
        sent.update(variables)

    ours = {
        "MLFLOW_TRACKING_URI": "https://127.0.0.1:9",
        "MLFLOW_WORKSPACE": "team",
        "MLFLOW_TRACKING_INSECURE_TLS": "false",
    }
    special = {
        "MLFLOW_TRACKING_SERVER_CERT_PATH": "ca.pem",
        "MLFLOW_EXPERIMENT_NAME": "/Users/me/go",
    }
    sent, cluster = {}, SimpleNamespace(address="http://127.0.0.1:9", check=list, submit=submit)
    monkeypatch.chdir(tmp_path)
    Path("ca.pem").write_text("certificate")
    for name, value in (ours | special | {"DATABRICKS_TOKEN": "unrelated"}).items():
        monkeypatch.setenv(name, value)
    client.submit(cluster, ["train"], ["run"], "", {})

    Path("ca.pem").unlink()
    for name, value in sent.items():
        monkeypatch.setenv(name, value)
    monkeypatch.syspath_prepend(tmp_path / "head")
    monkeypatch.setattr(job_files, "_manifest", job_files._manifest.__wrapped__)
    forwarded = entrypoint.forwarded_variables()
    assert Path(forwarded.pop("MLFLOW_TRACKING_SERVER_CERT_PATH")).read_text() == "certificate"
    assert (forwarded, sent["MLFLOW_EXPERIMENT_NAME"]) == (ours, "/Users/me/go")


STORE = {
    "MLFLOW_S3_ENDPOINT_URL": "https://store.invalid",
    "AWS_ACCESS_KEY_ID": "key",
    "AWS_SECRET_ACCESS_KEY": "secret",
}
HEADS_KEY = {"AWS_ACCESS_KEY_ID": "head's", "AWS_SESSION_TOKEN": "head's"}
HEADS_STORE = HEADS_KEY | {"MLFLOW_S3_ENDPOINT_URL": "https://head.invalid"}


@pytest.mark.parametrize(
    ("users", "heads", "expected"),
    [
        (STORE, {}, STORE),
        (STORE, HEADS_KEY, STORE),
        (STORE, HEADS_STORE, HEADS_STORE),
        (STORE, {"MLFLOW_TRACKING_URI": "https://head.invalid"}, {}),
        (STORE | {"MLFLOW_S3_ENDPOINT_URL": ""}, {}, {}),
        (STORE | {"MLFLOW_S3_ENDPOINT_URL": "http://127.0.0.1:9"}, {}, {}),
    ],
)
def test_s3_keys_go_only_with_an_endpoint_and_never_mix_with_the_heads(
    monkeypatch, users, heads, expected
):
    def submit(label, words, folder, notes, variables):
        monkeypatch.setattr(os, "environ", heads | variables)

    monkeypatch.setattr(os, "environ", users | {"MLFLOW_TRACKING_URI": "https://mlflow.invalid"})
    cluster = SimpleNamespace(address="http://head.invalid", check=list, submit=submit)
    client.submit(cluster, ["train"], ["run"], "", {})
    entrypoint.apply_forwarded_variables()
    assert {k: v for k, v in os.environ.items() if k.startswith(("AWS", "MLFLOW_S3"))} == expected
