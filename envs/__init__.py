"""The games, behind PettingZoo's and Gymnasium's interfaces. Loads neither torch nor Ray."""

from sparring.envs.errors import InputError
from sparring.envs.registry import make, register_all

__all__ = ["InputError", "make"]

register_all()
