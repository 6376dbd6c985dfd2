"""Errors that are raised when a Ray cluster or an MLflow server cannot be used."""

USER_ERROR_STATUS = 2
"""Exit status of a command after a `ServiceError`, or after any other mistake of the user's."""


class ServiceError(RuntimeError):
    """Ray or MLflow cannot do what was asked. The message names the cause and the fix."""


class OutageError(ServiceError):
    """A server does not answer, and may do so later."""
