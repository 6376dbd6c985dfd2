"""What the Compose stack and the RayJob promise."""

import re
from importlib import metadata
from pathlib import Path

import yaml

from sparring.infra.cluster import LOOPBACK_ONLY
from sparring.infra.tracking import NO_CALLS_HOME

INFRA = Path(__file__).parents[2] / "infra"


def test_compose_publishes_on_loopback_and_has_no_password_of_its_own():
    services = yaml.safe_load((INFRA / "compose.yaml").read_text())["services"].values()
    ports = [port for service in services for port in service.get("ports", ())]
    assert [port.rsplit(":", 2)[0] for port in ports] == ["127.0.0.1"] * 2
    for service in services:
        (secret,) = (v for k, v in service["environment"].items() if re.search("TOKEN|PASSWORD", k))
        assert re.fullmatch(r"\$\{\w+:\?.*\}", secret)


def test_the_image_calls_nobody_and_the_rayjob_names_its_ray():
    image = (INFRA / "Dockerfile").read_text()
    for name, value in (LOOPBACK_ONLY | NO_CALLS_HOME).items():
        assert (f"{name}={value}" in image) != name.endswith("_CLUSTER")
    _, job = yaml.safe_load_all((INFRA / "rayjob.yaml").read_text())
    assert job["spec"]["rayClusterSpec"]["rayVersion"] == metadata.version("ray")
