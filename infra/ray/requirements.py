"""Checking that a cluster's Python and packages can run this version of Sparring."""

from collections.abc import Iterable
from importlib import metadata

from packaging.specifiers import SpecifierSet

from sparring.core.extras import requirements_of
from sparring.infra.errors import ServiceError
from sparring.infra.ray.capacity import run_on_nodes

MAX_LISTED = 5


def check_versions(python: str, ray: str) -> None:
    """Raise if these versions of Python and Ray will not do. They are known before any upload."""
    requirements = {
        required.name: required.specifier for required in requirements_of("sparring", {""})
    }
    wanted = SpecifierSet(metadata.metadata("sparring")["Requires-Python"])
    for name, found, allowed in (("Python", python, wanted), ("Ray", ray, requirements["ray"])):
        if not allowed.contains(found, prereleases=True):
            raise ServiceError(
                f"The cluster runs {name} {found}, and Sparring needs {name}{allowed}.\n"
                "Start the cluster from an environment in which Sparring is installed."
            )


def unmet(package: str = "sparring", extras: Iterable[str] = ("",)) -> list[str]:
    """Return a description of each requirement of `package` that this interpreter lacks."""
    problems = []
    for required in requirements_of(package, set(extras)):
        try:
            found = metadata.version(required.name)
        except metadata.PackageNotFoundError:
            problems.append(f"{required.name}{required.specifier} (missing)")
            continue
        if not required.specifier.contains(found, prereleases=True):
            problems.append(f"{required.name}{required.specifier} (it has {found})")
        elif required.extras:
            problems += unmet(required.name, required.extras)
    return list(dict.fromkeys(problems))


def raise_if_unmet(node: str, problems: list[str]) -> None:
    """Raise an error that names what a node lacks, if it lacks anything."""
    if problems:
        more = f" and {len(problems) - MAX_LISTED} more" * (len(problems) > MAX_LISTED)
        raise ServiceError(
            f"{node} needs {', '.join(problems[:MAX_LISTED])}{more}.\n"
            "Install Sparring in the environment that starts Ray there, and have that one's "
            "`python` first on Ray's PATH."
        )


def check_nodes() -> None:
    """Refuse a cluster in which a node lacks a package. Ray itself checks Python and Ray."""
    for address, problems in run_on_nodes(unmet):
        raise_if_unmet(f"The node at {address}", problems)
