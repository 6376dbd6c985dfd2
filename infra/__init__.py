"""Infrastructure: starting Ray, running tasks on it, and logging to MLflow."""

from sparring.infra.ray.cluster import ray_session

__all__ = ["ray_session"]
