"""Access to the environments of `ray.tune.register_env`, which never starts Ray.

Ray holds a pickled creator in the process until Ray starts, and then moves it to the cluster, where
it is lost at shutdown. Sparring starts a Ray for each tournament or run, so this module keeps a
copy and gives it to each new Ray. Ray has no public way to read its registry.
"""

import functools
import importlib
import pickle
import sys
from collections.abc import Callable
from typing import Any

from sparring.core.user_code.loading import UserCodeError

PREFIX = "rllib:"

_pickled_creators: dict[str, bytes] = {}


def register(name: str, creator: Callable[[Any], Any]) -> None:
    """Register a creator as `ray.tune.register_env` does, and keep a copy."""
    from ray.tune.registry import register_env

    register_env(name, creator)
    is_registered(name)


def is_registered(name: str) -> bool:
    """Return whether this process or its Ray job has the name, and keep its newest creator."""
    keep_registrations()
    if (registry := _registry_module()) and (pickled := _read(registry, name)):
        _pickled_creators[name] = pickled
    return name in _pickled_creators


def registered_names() -> list[str]:
    """Return the names that are known to be registered in this process."""
    keep_registrations()
    return list(_pickled_creators)


def pickled_creator(name: str) -> bytes:
    """Return the pickle of the creator, which changes if the name is given to another."""
    if not is_registered(name):
        known = f" Registered are: {', '.join(_pickled_creators)}." * bool(_pickled_creators)
        raise UserCodeError(
            f"Cannot play {PREFIX}{name}: no environment is registered under that name. First call "
            f"ray.tune.register_env({name!r}, creator) in the same program.{known}"
        )
    return _pickled_creators[name]


def find_creator(name: str) -> Callable[[Any], Any]:
    """Return the registered function, which takes an `EnvContext`."""
    return _unpickled(pickled_creator(name))


def keep_registrations() -> None:
    """Copy what has been registered so far, and arrange for every later Ray to get it."""
    if registry := sys.modules.get("ray.tune.registry"):
        hooks = registry.ray._private.worker._post_init_hooks
        if _restore_registrations not in hooks:
            hooks.insert(0, _restore_registrations)  # before the hook that empties `_to_flush`
        store = registry._global_registry
        for category, name in [*store._to_flush, *store._registered]:
            is_new = name not in _pickled_creators or (category, name) in store._to_flush
            if category == registry.ENV_CREATOR and is_new and (pickled := _read(registry, name)):
                _pickled_creators[name] = pickled


def _restore_registrations() -> None:
    """Queue the copies for a Ray that has just started."""
    registry = sys.modules["ray.tune.registry"]
    store = registry._global_registry
    store._prefix = None  # the id of the previous job, under which no new worker would look
    keep_registrations()
    for name, pickled in _pickled_creators.items():
        store._to_flush[registry.ENV_CREATOR, name] = pickled


def _registry_module() -> Any:
    """Return `ray.tune.registry`, or None where nothing can be registered. It is slow to import."""
    if (ray := sys.modules.get("ray")) and ray.is_initialized():
        return importlib.import_module("ray.tune.registry")
    return sys.modules.get("ray.tune.registry")


def _read(registry: Any, name: str) -> bytes | None:
    """Return the pickled creator that Ray itself has under this name."""
    store = registry._global_registry
    pickled: bytes | None = store._to_flush.get((registry.ENV_CREATOR, name))
    if pickled is None and name.isascii() and registry._internal_kv_initialized():
        key = registry._make_key(store.prefix, registry.ENV_CREATOR, name)
        pickled = registry._internal_kv_get(key)
    return pickled


@functools.lru_cache(maxsize=32)
def _unpickled(pickled: bytes) -> Callable[[Any], Any]:
    creator: Callable[[Any], Any] = pickle.loads(pickled)
    return creator
