"""The function `train_seeds`: one config with several seeds, since one run proves little."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from sparring.core.errors import InputError
from sparring.core.seeds import check_seed
from sparring.envs.registry import find_game
from sparring.infra.tracking import leases
from sparring.infra.tracking.client import client_for
from sparring.league.limits import MAX_COMPARED, check_count
from sparring.league.report.comparison.page import compare_stores
from sparring.league.store.database import Store
from sparring.league.store.folders import clear_folder, contents, lock_folder
from sparring.players.snapshots.runs import PathLike, find_home
from sparring.trainers.config.files import read_config, read_overrides
from sparring.trainers.config.schema import Values, resolve
from sparring.trainers.run import checkpoint
from sparring.trainers.run.checkpoint import Checkpoint, is_run, mlflow_run_of
from sparring.trainers.run.launch import (
    Mode,
    check_vacant,
    default_id,
    new_plan,
    recover,
    run_folder,
    train,
)
from sparring.trainers.run.resources import allocate
from sparring.trainers.run.results import Progress, SeedsResult, TrainResult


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
    auto_resume: bool = False,
    encoding: str | None = None,
) -> SeedsResult:
    """Call `train` with `seeds` seeds from `seed` up, one after another, and compare the runs.

    Their ids are `ID-seed0`, `ID-seed1` and so on. With `resume`, one that has not begun takes the
    settings of the first.
    """
    root, changes = find_home(home), read_overrides(overrides)
    stem = default_id(config) if run_id is None else run_id
    ids = seed_ids(config, changes, stem, seeds, seed, encoding)
    seed, folders = min(ids), {number: run_folder(root, name) for number, name in ids.items()}
    Mode.of(resume, force, auto_resume)
    for number, folder in folders.items():
        if resume:
            recover(folder)
        continues = (resume or auto_resume) and is_run(folder)
        if not (continues or (resume and number == seed)):
            check_vacant(folder, force)
    if (read_config(str(config), encoding) | changes).get("exploit") is not None:
        raise InputError("Best responses cannot be compared as seeds: run each with its --seed.")
    if force:
        flags = {key: v for key, v in {"time": time, "workers": workers}.items() if v is not None}
        values = read_config(str(config), encoding) | changes | flags
        _clear(list(folders.values()), values, address)

    runs: list[TrainResult] = []
    common: dict[str, Any] = {"workers": workers, "address": address, "on_progress": on_progress}
    common |= {"auto_resume": auto_resume, "encoding": encoding}
    for number, folder in folders.items():
        mode: dict[str, Any] = {
            "overrides": changes,
            "resume": resume,
            "force": force,
            "time": time,
        }
        if resume and runs and not is_run(folder):
            mode = {"overrides": Checkpoint.read(folders[seed]).settings}
        runs.append(train(config, run_id=folder.name, seed=number, home=root, **mode, **common))
        if runs[-1].interrupted:
            return SeedsResult.of(stem, runs, runs[-1].report, runs[-1].verdict)

    settings = resolve(Checkpoint.read(folders[seed]).settings)
    network = settings.network.kind if settings.network.is_users else None
    with contextlib.ExitStack() as stack:
        stores = [stack.enter_context(Store(folder)) for folder in folders.values()]
        page = compare_stores(stores, root, game=find_game(settings.game), network=network)
    return SeedsResult.of(stem, runs, page.report, page.verdict)


def seed_ids(
    config: PathLike,
    overrides: Iterable[str] | Mapping[str, Any],
    stem: str,
    seeds: int,
    first: int | None,
    encoding: str | None = None,
) -> dict[int, str]:
    """Return the id of each run, by its seed."""
    count = check_count("--seeds", seeds, 2, MAX_COMPARED)
    if first is None:
        wanted = (read_config(str(config), encoding) | read_overrides(overrides)).get("seed", 0)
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
            stack.enter_context(lock_folder(folder))
        stack.enter_context(allocate(plans[0], address))
        for folder in later:
            if replaced := mlflow_run_of(folder):
                leases.discard(folder.parent, replaced)
            clear_folder(folder, checkpoint.FILE)
