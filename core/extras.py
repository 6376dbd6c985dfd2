"""Importing a package that only one of Sparring's extras installs."""

import importlib
from typing import Any

from sparring.core.errors import InputError


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            f"{module} is not installed. In Sparring's folder, run: pip install '.[{extra}]'"
        ) from None
