"""Logging an ONNX model to MLflow, where it can be registered and loaded."""

import tempfile
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from sparring.infra.tracking import client as tracking
from sparring.infra.tracking.experiments import experiment_id

REQUIREMENTS = ("numpy", "onnx", "onnxruntime")  # given, or MLflow starts a process to find them


def log_onnx_model(
    home: Path, model: bytes, name: str, game: str, run_id: str | None, params: Mapping[str, object]
) -> str:
    """Log the model, as an output of that MLflow run if it is there, and return its URI."""
    client = tracking.writing_client_for(home)
    import mlflow.onnx
    import onnx
    from mlflow.entities import LoggedModelOutput
    from mlflow.models import Model

    with tracking.translate_errors(home):
        run = None
        with tracking.suppress_errors("RESOURCE_DOES_NOT_EXIST"):
            run = client.get_run(run_id) if run_id else None
        run_id = run_id if run and run.info.lifecycle_stage == "active" else None
        experiment = run.info.experiment_id if run and run_id else experiment_id(client, home, game)
        texts = {key: str(value) for key, value in params.items()}
        model_id = client.create_logged_model(experiment, name, run_id, params=texts).model_id
    with tracking.translate_errors(home, artifacts=True), tempfile.TemporaryDirectory() as scratch:
        mlflow.onnx.save_model(
            onnx.load_from_string(model),
            folder := f"{scratch}/model",
            mlflow_model=Model(run_id=run_id, model_id=model_id),
            pip_requirements=[f"{name}=={metadata.version(name)}" for name in REQUIREMENTS],
            onnx_execution_providers=["CPUExecutionProvider"],
            save_as_external_data=False,
        )
        client.log_model_artifacts(model_id, folder)
        client.finalize_logged_model(model_id, "READY")
        if run_id:
            client.log_outputs(run_id, [LoggedModelOutput(model_id, int(texts["step"]))])
    return f"models:/{model_id}"
