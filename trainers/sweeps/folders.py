"""Opening a sweep's folder: beginning, resuming, recovering or replacing it and its runs."""

from pathlib import Path

from sparring.core.errors import InputError
from sparring.infra.tracking import leases
from sparring.league.store import database
from sparring.league.store.folders import SWEEP_FILE, clear_folder, contents, is_sweep, lock_folder
from sparring.league.store.transfer import restore_from_mirror
from sparring.league.sweeps.record import SweepRecord
from sparring.trainers.run import checkpoint
from sparring.trainers.run.launch import Mode, identity, recover


def recover_sweep(folder: Path) -> None:
    """If the home lacks the sweep and a shared MLflow has it, bring it back with its runs."""

    def check(staged: Path) -> None:
        if not is_sweep(staged):
            raise InputError(f"In MLflow, {folder.name!r} is no sweep. Check the --run-id.")

    restore_from_mirror(folder, check)
    if is_sweep(folder):
        for run in SweepRecord.read(folder).runs:
            if run.stages:
                recover(folder.with_name(run.run_id))


def earlier_record(folder: Path, new: SweepRecord, mode: Mode) -> SweepRecord | None:
    """Return the record to go on with, or None to begin. Refuse to overwrite anything unasked."""
    old = SweepRecord.read(folder) if is_sweep(folder) else None
    if old and old.name != folder.name:
        raise InputError(f"{folder} holds the sweep {old.name!r}. Give its folder that name again.")
    if old and (mode.resume or mode.auto_resume):
        _check_same(old, new)
        _retry_failures(old)
        return old
    if mode.resume:
        raise InputError(f"There is no sweep {folder} to resume. Leave out --resume to start one.")
    if old and not mode.force:
        raise InputError(
            f"The sweep {folder.name!r} exists. Add --resume to continue it or --force to replace "
            "it, or give another --run-id."
        )
    replaced = [folder.name, *old.folders] if old else []
    for name in [folder.name, *new.folders]:
        if name not in replaced and contents(folder.with_name(name)):
            raise InputError(f"{folder.with_name(name)} is in the way. Give another --run-id.")
    return None


def clear(folder: Path) -> None:
    """Delete the sweep that the folder holds, if any, with its runs, here and in MLflow."""
    if not is_sweep(folder):
        return
    record = SweepRecord.read(folder)
    logged = [record.mlflow_run_id, *(run.mlflow_run_id for run in record.runs)]
    for member in filter(contents, map(folder.with_name, record.folders)):
        with lock_folder(member):
            if member.name == record.final_name and (member / database.FILE).exists():
                with database.Store(member) as store:
                    logged.append(store.settings.get("mlflow_run_id"))
            clear_folder(member, checkpoint.FILE)
    for run_id in filter(None, logged):
        leases.discard(folder.parent, run_id)
    clear_folder(folder, SWEEP_FILE)


def _check_same(old: SweepRecord, new: SweepRecord) -> None:
    before, now = (
        design.config | {k: v for k, v in design if k not in ("config", "space")} | design.space
        for design in (old.design, new.design)
    )
    for key in [*before, *now]:
        if identity(before.get(key)) != identity(now.get(key)):
            raise InputError(
                f"The sweep {old.name!r} began with {key}={before.get(key)}, not {now.get(key)}. "
                "Resume it as it began, or give another --run-id."
            )
    old.design.config, old.game = new.design.config, new.game  # whose files may have moved


def _retry_failures(record: SweepRecord) -> None:
    """Mark the failed runs as unfinished, except where the others have moved on without them."""
    has_survivors = any(trial.status != "failed" for trial in record.trials)
    has_scores = any(trial.stages for trial in record.trials)
    controls_are_opponents = bool(record.opponents) and not record.design.opponents
    runs = [] if record.design.scheduler == "pbt" and has_survivors else [*record.trials]
    runs += [] if controls_are_opponents and has_scores else record.controls
    for run in runs:
        if run.status == "failed":
            run.status, run.error = "unfinished", None
            record.is_finished, record.final = False, []
