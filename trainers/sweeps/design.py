"""From a user's arguments to the trials of a sweep, each of which has valid settings."""

import contextlib
import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, get_args

import numpy as np

from sparring.core.errors import InputError, unknown_name
from sparring.core.options import split_pairs
from sparring.core.seeds import check_seed
from sparring.league.limits import MAX_GAMES, check_count
from sparring.league.sweeps.record import Design, SchedulerName, Trial
from sparring.league.sweeps.space import LISTS, RANGES, Domain
from sparring.trainers.config.files import parse_yaml, read_overrides
from sparring.trainers.config.schema import SECTIONS, Values, flatten, resolve
from sparring.trainers.run.launch import FIXED

TRIALS, MAX_TRIALS, MAX_POPULATION = 12, 1_000, 200  # Tune holds 200 pending trials at once
MAX_CONTROLS = 10
STAGES = {"none": 1, "asha": 3, "pbt": 6}
MAX_STAGES = {"asha": 10, "pbt": 100}
DRAWS = 100  # for a trial's random settings, until they suit each other
SHARED = ("game", "exploit", "seed", "time", "steps", "workers", "num_learners", "device")
"""The settings in which trials may not differ, or their scores could not be compared."""
CALL = re.compile(r"\s*(?:tune\.)?(\w+)\((.*)\)\s*", re.DOTALL)


def read_space(overrides: Iterable[str] | Mapping[str, Any]) -> tuple[Values, dict[str, Domain]]:
    """Split the overrides into those with one value, and those such as `KEY=choice(a,b)`."""
    is_text = not isinstance(overrides, Mapping)
    if isinstance(overrides, Mapping):
        given = flatten(overrides)
    else:
        given = split_pairs([overrides] if isinstance(overrides, str) else overrides)
    space = {key: found for key, value in given.items() if (found := _domain(key, value))}
    fixed = {key: value for key, value in given.items() if key not in space}
    return read_overrides([f"{k}={v}" for k, v in fixed.items()] if is_text else fixed), space


def design_of(
    config: Values,
    space: dict[str, Domain],
    trials: int | None,
    controls: int,
    scheduler: str,
    stages: int | None,
    opponents: list[str],
    games: int,
) -> Design:
    """Return the design, after checking its parts against each other."""
    if scheduler not in get_args(SchedulerName):
        raise unknown_name("scheduler", scheduler, get_args(SchedulerName))
    if not space:
        raise InputError("Name a setting to search, as in 'ppo.entropy=loguniform(0.001,0.1)'.")
    for key in space:
        if key in SHARED:
            raise InputError(f"All trials must have the same {key}: give it one value.")
        if scheduler == "pbt" and key.partition(".")[0] in FIXED:
            raise InputError(f"Population-based training copies weights, so {key} cannot vary.")
    settings = resolve(config)
    algorithms = space["algorithm"].values if "algorithm" in space else [settings.algorithm]
    for key in space:
        if (section := key.partition(".")[0]) in SECTIONS and section not in algorithms:
            raise InputError(f"The config trains {algorithms[0]}, on which {key} has no effect.")
    if settings.exploit is not None:
        raise InputError("A best response cannot be swept: leave out exploit.")
    if settings.num_learners or settings.gpus_per_runner or "gpus_per_runner" in space:
        raise InputError("A trial has its own learner: leave out num_learners and gpus_per_runner.")
    if stages is not None and scheduler == "none":
        raise InputError("--stages is for a --scheduler, asha or pbt.")
    if stages is not None:
        stages = check_count("--stages", stages, 2, MAX_STAGES[scheduler])
    points = math.prod(len(domain.values) for domain in space.values() if domain.kind == "grid")
    most = MAX_POPULATION if scheduler == "pbt" else MAX_TRIALS
    if points > min(most, trials or most):
        fix = f"Give --trials {points}" if points <= most else f"The limit is {most:,}"
        raise InputError(f"The grid has {points:,} points. {fix}, or use choice for some of it.")
    return Design(
        config=json.loads(json.dumps(config, default=str)),
        space=space,
        trials=check_count("--trials", trials if trials is not None else _usual(points), 2, most),
        controls=check_count("--controls", controls, 0, MAX_CONTROLS),
        scheduler=scheduler,
        stages=stages or STAGES[scheduler],
        opponents=opponents,
        games=check_count("The number of games", games, 2, MAX_GAMES // 100),
    )


def draw_trials(design: Design, name: str) -> tuple[list[Trial], list[Trial]]:
    """Return the trials and the controls. Each has a seed of its own.

    The grid is gone through in a random order, as often as there are trials for, and the other
    settings are drawn anew for each.
    """
    first = resolve(design.config).seed
    check_seed(first + design.trials + design.controls)
    rng, digits = np.random.default_rng(first), max(len(str(design.trials)), 2)
    trials = [
        Trial(run_id=f"{name}-{n + 1:0{digits}}", seed=first + n, overrides=_draw(design, at, rng))
        for n, at in zip(range(design.trials), _grid_points(design, rng), strict=False)
    ]
    controls = [
        Trial(run_id=f"{name}-control{n + 1}", seed=first + design.trials + n, overrides={})
        for n in range(design.controls)
    ]
    return trials, controls


def made_valid(design: Design, overrides: Values) -> Values:
    """Return perturbed settings, with one after another drawn anew until they suit each other."""
    rng = np.random.default_rng()
    for _ in range(DRAWS):
        with contextlib.suppress(InputError):
            resolve(design.config | flatten(overrides))
            break
        key = list(overrides)[rng.integers(len(overrides))]
        overrides = overrides | {key: design.space[key].sample(rng)}
    return overrides


def _usual(points: int) -> int:
    return points if points > 1 else TRIALS


def _domain(key: str, value: Any) -> Domain | None:
    """Return the domain that a text or one of Tune's own objects describes, if it is one."""
    if isinstance(value, str) and (call := CALL.fullmatch(value)):
        kind = call[1].removesuffix("_search")
        if kind not in (*LISTS, *RANGES):
            raise unknown_name(f"search space for {key}:", kind, [*LISTS, *RANGES])
        values = parse_yaml(f"[{call[2]}]", f"the values of {key}")
        if len(values) == 1 and isinstance(values[0], list):  # as Tune writes it
            (values,) = values
    elif isinstance(value, Mapping) and list(value) == ["grid_search"]:
        kind, values = "grid", value["grid_search"]
    elif type(value).__module__ == "ray.tune.search.sample":
        kind, values = _of_tune(key, value)
    else:
        return None
    try:
        return Domain.read({"kind": kind, "values": json.loads(json.dumps(values))}, "search space")
    except (InputError, TypeError) as error:
        raise InputError(f"Cannot search {key}: {error}") from None


def _of_tune(key: str, domain: Any) -> tuple[str, list[Any]]:
    if hasattr(domain, "categories"):
        return "choice", list(domain.categories)
    prefix = {"Uniform": "", "LogUniform": "log"}.get(str(domain.get_sampler()))
    if prefix is None or not hasattr(domain, "lower"):
        raise InputError(f"Cannot search {key}: use one of {', '.join([*LISTS, *RANGES])}.")
    if type(domain).__name__ == "Integer":
        return f"{prefix}randint", [int(domain.lower), int(domain.upper)]
    return f"{prefix}uniform", [float(domain.lower), float(domain.upper)]


def _grid_points(design: Design, rng: np.random.Generator) -> Iterator[Values]:
    grid = {key: domain.values for key, domain in design.space.items() if domain.kind == "grid"}
    points = [dict(zip(grid, point, strict=True)) for point in itertools.product(*grid.values())]
    while True:
        yield from (points[index] for index in rng.permutation(len(points)))


def _draw(design: Design, point: Values, rng: np.random.Generator) -> Values:
    """Return valid settings at that point of the grid, or raise why the last ones were not."""
    for attempt in itertools.count(1):
        overrides = {
            key: point[key] if key in point else domain.sample(rng)
            for key, domain in design.space.items()
        }
        try:
            resolve(design.config | flatten(overrides))
        except InputError as error:
            # A value that is never valid is a mistake, and must not just go untried.
            if attempt == DRAWS or str(error).startswith("Unknown") or _names(error, overrides):
                raise
        else:
            break
    return overrides


def _names(error: InputError, overrides: Values) -> bool:
    return any(f" key {key}=" in str(error) or f" key {key}." in str(error) for key in overrides)
