"""The errors for a cluster or a tracking server that cannot be used."""

MISTAKE = 2
"""The exit status after one of them, or after any other mistake of a user's."""


class ServiceError(RuntimeError):
    """Ray or MLflow cannot do what was asked. The message names the cause and the fix."""


class OutageError(ServiceError):
    """A server does not answer, and may do so later."""
