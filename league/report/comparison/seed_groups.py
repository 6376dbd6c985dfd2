"""Grouping runs that are seeds of one config and length, and finding how groups differ."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import yaml

from sparring.core.arrays import Floats
from sparring.core.storage import CorruptFileError, Format, read_fields
from sparring.league.analysis.joint_fit import ComparedRun, JointFit
from sparring.league.ratings.notes import join_names

LENGTH_TOLERANCE = 0.1  # runs stop only between iterations, so no two are exactly as long
UNKNOWN = "not recorded"


class SeedGroup(NamedTuple):
    """Runs that differ only in their seed."""

    name: str
    runs: list[ComparedRun]
    config: dict[str, Any]
    """The dotted settings that the runs share, which are all but the seed."""
    finals: Floats
    """The strength of each run's latest snapshot."""

    @property
    def steps(self) -> str:
        """The range of the steps that the runs were trained for."""
        steps = [run.steps for run in self.runs]
        return " to ".join(f"{end:,}" for end in sorted({min(steps), max(steps)}))


def seed_groups(joint: JointFit) -> list[SeedGroup]:
    """Return the runs in groups, best first."""
    configs = {run: _config(run) for run in joint.runs}
    lengths = {run: _length(run, configs[run]) for run in joint.runs}

    def are_seeds(one: ComparedRun, other: ComparedRun) -> bool:
        ours, theirs = one.store.settings, other.store.settings
        shared = configs[one].keys() & configs[other].keys()  # a later release has more settings
        return (
            ours["seed"] != theirs["seed"]  # or they would not be independent
            and ours["recipe"] == theirs["recipe"]
            and all(configs[one][key] == configs[other][key] for key in shared)
            and math.isclose(lengths[one], lengths[other], rel_tol=LENGTH_TOLERANCE)
        )

    parts: list[list[ComparedRun]] = []
    for run in sorted(joint.runs, key=_stem):  # so that a run joins its namesakes if it can
        fitting = (
            part for part in reversed(parts) if all(are_seeds(run, member) for member in part)
        )
        if part := next(fitting, None):
            part.append(run)
        else:
            parts.append([run])
    groups = [
        SeedGroup(
            _name(part, joint.runs),
            part,
            {key: value for run in part for key, value in configs[run].items()},
            np.array([joint.strengths[run.latest].value for run in part]),
        )
        for part in parts
    ]
    return sorted(groups, key=lambda group: -group.finals.mean())


def differences(groups: Sequence[SeedGroup]) -> dict[str, list[str]]:
    """Return each setting in which the groups differ, with its value in every group."""
    known = [group.config for group in groups if group.config]
    return {
        key: [_text(group.config.get(key, UNKNOWN)) for group in groups]
        for key in sorted({key for config in known for key in config})
        if any(config.get(key, UNKNOWN) != known[0].get(key, UNKNOWN) for config in known)
    }


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _stem(run: ComparedRun) -> str:
    return re.sub(r"[-_.]?(seed)?[-_.]?\d*$", "", run.name)


def _name(part: Sequence[ComparedRun], runs: Sequence[ComparedRun]) -> str:
    """Name seeds by their common stem if no other run has it, and otherwise by their own names."""
    if len(part) == 1:
        return part[0].name
    stem = _stem(part[0])
    is_theirs = stem and {run for run in runs if _stem(run) == stem} == set(part)
    return f"{stem if is_theirs else join_names([run.name for run in part])} ({len(part)} seeds)"


def _config(run: ComparedRun) -> dict[str, Any]:
    """Return the run's dotted settings without the seed, or nothing if they are lost."""
    config = run.store.settings.get("config")
    if config is None:  # release 0.1 kept them only in this file
        try:
            config = dict(_dotted(yaml.safe_load((run.store.folder / "config.yaml").read_bytes())))
        except (OSError, yaml.YAMLError, AttributeError):
            return {}
    return {key: value for key, value in config.items() if key != "seed"}


def _dotted(sections: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, section in sections.items():
        if isinstance(section, Mapping):
            yield from ((f"{name}.{key}", value) for key, value in section.items())
        else:
            yield name, section


def _length(run: ComparedRun, config: Mapping[str, Any]) -> float:
    """Return how far the run got, in the terms of its budget: seeds on a clock differ in steps."""
    try:
        fields = read_fields(run.store.folder / "checkpoint.safetensors", Format("checkpoint", 1))
    except CorruptFileError:
        return run.steps
    *_, seconds = fields["clock"]["spent"]
    spent = {"steps": run.steps, "time": seconds}
    if shares := [used / config[limit] for limit, used in spent.items() if config.get(limit)]:
        return float(min(max(shares), 1))
    return float(seconds if any(phase["time"] for phase in config.get("phases", ())) else run.steps)
