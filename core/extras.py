"""The packages that Sparring requires, and importing one that only an extra installs."""

import importlib
import shlex
from importlib import metadata
from typing import Any

from packaging.requirements import Requirement

from sparring.core.errors import InputError


def requirements_of(package: str, extras: set[str]) -> list[Requirement]:
    """Return the requirements of an installed package that apply here, with these extras."""
    requirements = map(Requirement, metadata.requires(package) or ())
    return [
        required
        for required in requirements
        if not required.marker
        or any(required.marker.evaluate({"extra": extra}) for extra in extras)
    ]


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        added = [required for required in requirements_of("sparring", {extra}) if required.marker]
        packages = shlex.join(f"{required.name}{required.specifier}" for required in added)
        raise InputError(
            f"{module} is not installed. Run: pip install {packages}\n"
            f"In a clone of Sparring, pip install '.[{extra}]' does the same."
        ) from None
