"""Whether a cluster's Python and packages can run this version of Sparring."""

from collections.abc import Iterable
from importlib import metadata

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from sparring.infra.errors import ServiceError

MOST_NAMED = 5


def check_versions(python: str, ray: str) -> None:
    """What can be told before anything is sent."""
    needs = {need.name: need.specifier for need in _needs("sparring", {""})}
    wanted = SpecifierSet(metadata.metadata("sparring")["Requires-Python"])
    for name, found, allowed in (("Python", python, wanted), ("Ray", ray, needs["ray"])):
        if not allowed.contains(found, prereleases=True):
            raise ServiceError(
                f"The cluster runs {name} {found}, and Sparring needs {name}{allowed}.\n"
                "Start the cluster from an environment in which Sparring is installed."
            )


def unmet(package: str = "sparring", extras: Iterable[str] = ("",)) -> list[str]:
    """What this interpreter lacks."""
    faults = []
    for need in _needs(package, set(extras)):
        try:
            found = metadata.version(need.name)
        except metadata.PackageNotFoundError:
            faults.append(f"{need.name}{need.specifier} (missing)")
            continue
        if not need.specifier.contains(found, prereleases=True):
            faults.append(f"{need.name}{need.specifier} (it has {found})")
        elif need.extras:
            faults += unmet(need.name, need.extras)
    return list(dict.fromkeys(faults))


def refuse(node: str, faults: list[str]) -> None:
    if faults:
        more = f" and {len(faults) - MOST_NAMED} more" * (len(faults) > MOST_NAMED)
        raise ServiceError(
            f"{node} needs {', '.join(faults[:MOST_NAMED])}{more}.\n"
            "Install Sparring in the environment that starts Ray there, and have that one's "
            "`python` first on Ray's PATH."
        )


def check_nodes() -> None:
    """Of the cluster that this process has joined. Ray itself holds them to one Python and Ray."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    here, ask = ray.get_runtime_context().get_node_id(), ray.remote(num_cpus=0)(unmet)
    others = [node for node in ray.nodes() if node["Alive"] and node["NodeID"] != here]
    places = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=True) for node in others]
    answers = ray.get([ask.options(scheduling_strategy=place).remote() for place in places])
    for node, faults in zip(others, answers, strict=True):
        refuse(f"The node at {node['NodeManagerAddress']}", faults)


def _needs(package: str, extras: set[str]) -> list[Requirement]:
    needs = map(Requirement, metadata.requires(package) or ())
    return [
        need
        for need in needs
        if not need.marker or any(need.marker.evaluate({"extra": extra}) for extra in extras)
    ]
