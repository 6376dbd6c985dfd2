"""The end of a sweep: a tournament of its best trials, and the winner's config."""

import contextlib
from collections.abc import Callable
from pathlib import Path

import yaml

from sparring.core.errors import InputError
from sparring.core.options import unflatten
from sparring.core.seeds import derive
from sparring.core.storage import write_atomically
from sparring.league import tournament
from sparring.league.analysis.summary import MORE_OPENINGS
from sparring.league.ratings.standings import strength_of
from sparring.league.store import database
from sparring.league.store.folders import clear_folder
from sparring.league.sweeps.record import Finalist, SweepRecord, Trial
from sparring.trainers.config.schema import Values, flatten, resolve

CONFIG = "best.yaml"
FINALISTS = 4
FINAL_SALT = -4  # so that the final's games are not those that chose the finalists


def play_final(
    record: SweepRecord, home: Path, workers: int | None, on_progress: Callable[..., None]
) -> None:
    """Have the best trials and the controls meet, and put the standings in the record."""
    finished = [trial for trial in record.trials if trial.status == "finished"]
    runs = sorted(finished, key=record.merit, reverse=True)[:FINALISTS]
    runs += [run for run in record.controls if run.status == "finished"]
    if len(runs) < 2 or not finished:
        return
    specs, folder = [_spec(record, run) for run in runs], home / record.final_name
    if has_begun := (folder / database.FILE).exists():
        with database.Store(folder) as store:
            has_begun = store.settings.get("entries") == specs
        if not has_begun:  # a trial that had failed has now finished
            clear_folder(folder, database.FILE)
    settings = resolve(record.design.config)
    result = tournament(
        *(record.game, specs),
        games=record.design.games,
        seed=int(derive(settings.seed, FINAL_SALT)[0]) % 2**31,
        out=folder,
        resume=has_begun,
        workers=workers,
        home=home,
        timeout=settings.timeout,
        rank_by=settings.rating.rank_by,
        on_progress=on_progress,
    )
    record.final = [
        Finalist(run_id=row.name, figure=figure, low=low, high=high)
        for row in result.players
        for figure, low, high in [strength_of(row)]
    ]
    record.final_ranked_by = result.ranked_by
    record.final_notes = [note.removesuffix(f" {MORE_OPENINGS}") for note in result.notes]


def write_config(record: SweepRecord, winner: Trial, folder: Path) -> Path:
    """Write the config that trains as the winner did, less its seed and its workers."""
    values = {"game": record.game} | record.design.config | flatten(winner.last_overrides)
    if record.design.scheduler == "pbt":
        values |= _schedules(record, winner, values)
    values = {key: value for key, value in values.items() if key not in ("seed", "workers")}
    text = yaml.safe_dump(unflatten(values), default_flow_style=None, sort_keys=False)
    write_atomically(folder / CONFIG, f"# The settings of {winner.run_id}.\n{text}".encode())
    return folder / CONFIG


def _schedules(record: SweepRecord, winner: Trial, values: Values) -> Values:
    """Return the winner's lineage as a schedule, for each setting that can follow one."""
    stages, schedules = [stage for _, stage in record.lineage(winner)], {}
    for key, domain in record.design.space.items():
        schedule = {
            round((number + 0.5) / len(stages), 3): stage.overrides[key]
            for number, stage in enumerate(stages)
        }
        if domain.is_ordered and len(set(schedule.values())) > 1:
            with contextlib.suppress(InputError):
                resolve(values | {key: schedule})
                schedules[key] = schedule
    return schedules


def _spec(record: SweepRecord, run: Trial) -> str:
    network = resolve(record.design.config | flatten(run.last_overrides)).network
    option = f",network={network.kind}" * network.is_users
    return f"{run.run_id}@{run.stages[-1].step}{option},name={run.run_id}"
