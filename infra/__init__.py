"""Starting Ray, spreading work over it, and MLflow."""

from sparring.infra.cluster import ray_session

__all__ = ["ray_session"]
