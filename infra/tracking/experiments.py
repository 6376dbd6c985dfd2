"""Choosing the MLflow experiment that a new run goes in."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from sparring.infra.errors import ServiceError
from sparring.infra.tracking import client as tracking

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

NAME, ID = "MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"
TOURNAMENTS = " tournaments"
"""Suffix to the game's name, which keeps tournaments' single points out of training curves."""
# Without the tag, the UI has to guess whether this is about language models.
TAGS = {"mlflow.experimentKind": "custom_model_development"}


def experiment_id(client: "MlflowClient", home: Path, default: str) -> str:
    """Return the id of the experiment that MLflow's variables name, or else of `default`."""
    name, given_id = os.environ.get(NAME), os.environ.get(ID)
    if not (name or given_id):
        while (found := _get_or_create(client, home, default)).lifecycle_stage != "active":
            default += " (new)"  # a deleted experiment keeps its name
        return str(found.experiment_id)
    found = _by_id(client, given_id) if given_id else _get_or_create(client, home, str(name))
    if name and found.name != name:
        raise ServiceError(f"{ID} is that of {found.name!r}, but {NAME} is {name!r}. Unset one.")
    if found.lifecycle_stage != "active":
        raise ServiceError(
            f"MLflow's experiment {found.name!r} is deleted. Restore it, or change "
            f"{ID if given_id else NAME}."
        )
    return str(found.experiment_id)


def _by_id(client: "MlflowClient", given_id: str) -> "Experiment":
    with tracking.suppress_errors("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
        return client.get_experiment(given_id)
    raise ServiceError(f"MLflow has no experiment with the id {given_id!r}. Change {ID}.")


def _get_or_create(client: "MlflowClient", home: Path, name: str) -> "Experiment":
    """Return the experiment of this name, after creating it if there is none."""
    if client.get_experiment_by_name(name) is None:
        # Without a server, MLflow would put artifacts under the current folder.
        root = None if tracking.is_server(client.tracking_uri) else tracking.artifact_root(home)
        with tracking.suppress_errors("RESOURCE_ALREADY_EXISTS"):  # another process came first
            client.create_experiment(name, root, TAGS)
    if (found := client.get_experiment_by_name(name)) is None:
        raise ServiceError(f"MLflow's experiment {name!r} is not yours to use. Set {NAME}.")
    return found
