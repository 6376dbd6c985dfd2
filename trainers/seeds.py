"""One config with several seeds, since one run proves little."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from sparring.envs.registry import find_game
from sparring.envs.seeds import check_seed
from sparring.infra.tracking import client_for
from sparring.league.folders import contents, empty, sole_writer
from sparring.league.limits import MAX_COMPARED, check_count
from sparring.league.report import write_comparison
from sparring.league.store import Store
from sparring.players.runs import PathLike, find_home
from sparring.trainers import checkpoint
from sparring.trainers.checkpoint import Checkpoint, is_run
from sparring.trainers.crew import hired
from sparring.trainers.launch import (
    check_mode,
    check_vacant,
    default_id,
    new_plan,
    recover,
    run_folder,
    train,
)
from sparring.trainers.recipes import Values, read_overrides, read_recipe, resolve
from sparring.trainers.results import Progress, SeedsResult, TrainResult


def train_seeds(
    config: PathLike,
    overrides: Iterable[str] | Mapping[str, Any] = (),
    *,
    seeds: int,
    run_id: str | None = None,
    resume: bool = False,
    force: bool = False,
    time: str | float | None = None,
    seed: int | None = None,
    workers: int | None = None,
    address: str | None = None,
    home: PathLike | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> SeedsResult:
    """`train` with `seeds` seeds from `seed` up, one after another, and compare the runs.

    Their ids are `ID-seed0`, `ID-seed1` and so on. With `resume`, one that has not begun takes the
    settings of the first.
    """
    root, changes = find_home(home), read_overrides(overrides)
    stem = default_id(config) if run_id is None else run_id
    ids = seed_ids(config, changes, stem, seeds, seed)
    seed, folders = min(ids), {number: run_folder(root, name) for number, name in ids.items()}
    check_mode(resume, force)
    for number, folder in folders.items():
        if resume:
            recover(folder)
        if not (resume and (number == seed or is_run(folder))):
            check_vacant(folder, force)
    if force:
        flags = {key: v for key, v in {"time": time, "workers": workers}.items() if v is not None}
        _clear(list(folders.values()), read_recipe(str(config)) | changes | flags, address)

    runs: list[TrainResult] = []
    common: dict[str, Any] = {"workers": workers, "address": address, "on_progress": on_progress}
    for number, folder in folders.items():
        own: dict[str, Any] = {"overrides": changes, "resume": resume, "force": force, "time": time}
        if resume and runs and not is_run(folder):
            own = {"overrides": Checkpoint.read(folders[seed]).settings}
        runs.append(train(config, run_id=folder.name, seed=number, home=root, **own, **common))
        if runs[-1].interrupted:
            return SeedsResult.of(stem, runs, runs[-1].report)

    settings = resolve(Checkpoint.read(folders[seed]).settings)
    network = settings.network.kind if settings.network.is_users else None
    with contextlib.ExitStack() as stack:
        stores = [stack.enter_context(Store(folder)) for folder in folders.values()]
        report = write_comparison(stores, root, game=find_game(settings.game), network=network)
    return SeedsResult.of(stem, runs, report)


def seed_ids(
    config: PathLike,
    overrides: Iterable[str] | Mapping[str, Any],
    stem: str,
    seeds: int,
    first: int | None,
) -> dict[int, str]:
    """The id of each run, by its seed."""
    count = check_count("--seeds", seeds, 2, MAX_COMPARED)
    if first is None:
        wanted = (read_recipe(str(config)) | read_overrides(overrides)).get("seed", 0)
        first = resolve({"game": "", "seed": wanted}).seed
    return {check_seed(seed): f"{stem}-seed{seed}" for seed in range(first, first + count)}


def _clear(folders: list[Path], values: Values, address: str | None) -> None:
    """Delete the later runs at once, or a resume would take them for this config's.

    But first try all that could keep the first run from starting.
    """
    plans = [new_plan(values, folder) for folder in folders]
    if not (later := list(filter(contents, folders[1:]))):
        return
    client_for(folders[0].parent)
    with contextlib.ExitStack() as stack:
        for folder in filter(contents, folders):
            stack.enter_context(sole_writer(folder))
        stack.enter_context(hired(plans[0].settings, address))
        for folder in later:
            empty(folder, checkpoint.FILE)
