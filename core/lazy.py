"""Exports that load when first used, so that importing one module of a package stays cheap."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any


def lazy_exports(modules: Mapping[str, str]) -> Callable[[str], Any]:
    """Return a package's `__getattr__`, given the module that defines each exported name."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(name)
        return getattr(importlib.import_module(modules[name]), name)

    return find
