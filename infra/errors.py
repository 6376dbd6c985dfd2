"""The error for a cluster or a tracking server that cannot be used."""


class ServiceError(RuntimeError):
    """Ray or MLflow cannot do what was asked. The message names the cause and the fix."""
