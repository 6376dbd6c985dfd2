"""Games, with PettingZoo and Gymnasium interfaces. Importing this loads neither torch nor Ray."""

from sparring.core.errors import InputError
from sparring.envs.registry import make, register_all

__all__ = ["InputError", "make"]

register_all()
