"""The function `sweep`: check the arguments, train the controls and the trials, play the final."""

import contextlib
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sparring.core import notebook
from sparring.core.errors import InputError
from sparring.core.seeds import derive
from sparring.envs.registry import find_game
from sparring.infra.ray import capacity
from sparring.infra.ray.cluster import ray_session, usable_cores
from sparring.infra.signals import stop_requests
from sparring.league.limits import MAX_WORKERS, check_count
from sparring.league.report.sweep_page import write_sweep_page
from sparring.league.store.folders import is_sweep, lock_folder
from sparring.league.sweeps.record import Design, SweepRecord, Trial
from sparring.league.sweeps.yardstick import Yardstick
from sparring.players.champions import champion_checksum, champion_games, earlier_champion
from sparring.players.objects import distinct_names
from sparring.players.registry import PlayerLike, load_again, player_specs
from sparring.players.snapshots.runs import PathLike, find_home
from sparring.trainers.config.files import read_config, versions_of
from sparring.trainers.config.plan import Plan
from sparring.trainers.config.schema import Values
from sparring.trainers.config.settings import Settings
from sparring.trainers.run import launch as runs
from sparring.trainers.sweeps import final, folders
from sparring.trainers.sweeps.coordinator import Coordinator
from sparring.trainers.sweeps.design import design_of, draw_trials, read_space
from sparring.trainers.sweeps.results import SweepProgress, SweepResult
from sparring.trainers.sweeps.tracking import SweepTracking

CONTROLS, GAMES = 2, 200
YARDSTICK_SALT = -3

Bundles = list[dict[str, int]]


def sweep(
    config: PathLike,
    overrides: Iterable[str] | Mapping[str, Any] = (),
    *,
    trials: int | None = None,
    time: str | float | None = None,
    scheduler: str = "none",
    stages: int | None = None,
    controls: int = CONTROLS,
    opponents: Sequence[PlayerLike] = (),
    games: int = GAMES,
    run_id: str | None = None,
    resume: bool = False,
    force: bool = False,
    auto_resume: bool = False,
    seed: int | None = None,
    workers: int | None = None,
    address: str | None = None,
    home: PathLike | None = None,
    on_progress: Callable[[SweepProgress], None] | None = None,
    encoding: str | None = None,
) -> SweepResult:
    """Search the settings whose `overrides` are search spaces, as in `KEY=loguniform(a,b)`.

    Each of the `trials` is a run that trains for `time`, and `workers` of them train at once. The
    `scheduler` "asha" stops the worse ones early, and "pbt" gives them the weights of better ones,
    after each of their `stages`. `controls` is the number of runs of the unchanged config.

    Trials are scored by the game's exact measure, or else by `games` games against each of the
    `opponents`: by default the config's anchors and the controls. The rest is as for `train`.
    """
    mode, root = runs.Mode.of(resume, force, auto_resume), find_home(home)
    workers = None if workers is None else check_count("--workers", workers, 1, MAX_WORKERS)
    written = read_config(str(config), encoding)
    with distinct_names():
        (fixed, space), named = read_space(overrides), player_specs(opponents)
    flags = {key: value for key, value in {"time": time, "seed": seed}.items() if value is not None}
    folder = runs.run_folder(root, default_id(config) if run_id is None else run_id)
    champion = None
    if resume or auto_resume:
        folders.recover_sweep(folder)
        written, champion = _as_it_began(folder, written, fixed | flags)
    values = written | fixed | flags
    design = design_of(values, space, trials, controls, scheduler, stages, named, games)
    plan = runs.new_plan(values, folder, champion)
    design.config["game"] = plan.game.spec
    yardstick = _yardstick(design, plan, root)
    record = _new_record(design, folder, yardstick)

    folders.earlier_record(folder, record, mode)  # so that a mistake leaves no folder behind
    show = on_progress or notebook.progress_display()
    with lock_folder(folder), _cluster(design, plan.settings, workers, address) as bundles:
        if not (earlier := folders.earlier_record(folder, record, mode)):
            folders.clear(folder)
        record = earlier or record
        record.write(folder)
        tracking, status = SweepTracking(folder, record, plan.game.name, written), "FAILED"
        try:
            with stop_requests() as stop, tempfile.TemporaryDirectory() as scratch:
                parts = folder, record, yardstick, tracking, Path(scratch), stop, show
                _train(Coordinator(*parts), plan, bundles, workers)
            is_interrupted = bool(stop) or not _play_final(record, root, workers)
            result = _finish(record, folder, tracking, is_interrupted)
            status = "KILLED" if is_interrupted else "FINISHED"
        except KeyboardInterrupt:
            status = "KILLED"
            raise
        finally:
            tracking.close(status)
    return result


def default_id(config: PathLike) -> str:
    return f"{runs.default_id(config)}-sweep"


def _as_it_began(folder: Path, config: Values, changes: Values) -> tuple[Values, Path | None]:
    """Return the config and the champion that a sweep began with, if an upgrade replaced them."""
    if not is_sweep(folder):
        return config, None
    record = SweepRecord.read(folder)
    began, unchanged = record.design.config, config.keys() - {"game", *changes}
    fits = (
        version
        for version in versions_of(config)
        if all(version.get(key) == began.get(key) for key in unchanged)
    )
    has_champion = record.game.partition(":")[0] in champion_games()
    champion = earlier_champion(find_game(record.game), record.champion) if has_champion else None
    return next(fits, config), champion


def _yardstick(design: Design, plan: Plan, home: Path) -> Yardstick:
    """Return the yardstick, which is yet to get the controls as opponents."""
    game, settings = plan.game, plan.settings
    if design.opponents and not game.has_opponents:
        raise InputError(f"{game.name} is scored without opponents: leave out --opponent.")
    exact = None if design.opponents else Yardstick.exact_metric_of(game)
    opponents = [load_again(spec, game, home, plan.champion) for spec in design.opponents]
    if game.has_opponents and not (exact or opponents):
        opponents = [plan.fixed_players[spec] for spec in settings.anchors]
    by_wins = game.is_win_loss or settings.rating.rank_by == "elo"
    seed = int(derive(settings.seed, YARDSTICK_SALT)[0])
    return Yardstick(game, exact, by_wins, design.games, seed, settings.timeout, opponents)


def _new_record(design: Design, folder: Path, yardstick: Yardstick) -> SweepRecord:
    trials, controls = draw_trials(design, folder.name)
    record = SweepRecord(
        design=design,
        game=yardstick.game.spec,
        yardstick=yardstick.title,
        is_exact=bool(yardstick.exact),
        sign=1 if yardstick.is_higher_better else -1,
        trials=trials,
        controls=controls,
        champion=champion_checksum(yardstick.game),
    )
    for name in record.folders:
        runs.run_folder(folder.parent, name)
    return record


@contextlib.contextmanager
def _cluster(
    design: Design, settings: Settings, workers: int | None, address: str | None
) -> Iterator[Bundles]:
    """Start Ray or join it, and yield what one trial takes. Refuse a trial that can never run."""
    runners, gpus = settings.workers or 0, int(settings.device == "cuda")
    at_once = min(workers or max(usable_cores() // (1 + runners), 1), design.trials)
    with ray_session(at_once * (1 + runners), address) as shared:
        capacity.require((workers or 1) * (1 + runners), shared=shared, worker_gpus=gpus)
        fit = min(capacity.cluster_total() // (1 + runners), design.trials)
        if design.scheduler == "pbt" and workers and workers < fit:
            raise InputError("With pbt, Tune takes all of a cluster's cores: leave out --workers.")
        yield [{"CPU": 1, "GPU": gpus}, *[{"CPU": 1}] * runners]


def _train(coordinator: Coordinator, plan: Plan, bundles: Bundles, workers: int | None) -> None:
    """Train the controls first, since the trials may have to play them."""
    from sparring.trainers.sweeps.tuning import run_trials  # Tune takes seconds to import

    def unfinished(trials: list[Trial]) -> list[Trial]:
        return [trial for trial in trials if trial.status == "unfinished"]

    record = coordinator.record
    coordinator.show_progress()
    with capacity.returning_cores():  # or the final would say that it waits for other work
        run_trials(coordinator, unfinished(record.controls), bundles, workers)
        if not coordinator.is_stopping:
            coordinator.score_controls(plan)
            run_trials(coordinator, unfinished(record.trials), bundles, workers)


def _play_final(record: SweepRecord, home: Path, workers: int | None) -> bool:
    """Return whether the final was played to its end."""
    try:
        final.play_final(record, home, workers, on_progress=lambda *_: None)
    except KeyboardInterrupt:
        return False
    return True


def _finish(
    record: SweepRecord, folder: Path, tracking: SweepTracking, is_interrupted: bool
) -> SweepResult:
    record.is_finished = not is_interrupted
    record.write(folder)
    page = write_sweep_page(record, folder)
    config = final.write_config(record, record.winner, folder) if record.winner else None
    tracking.describe(page.verdict, [page.report, *filter(None, [config])])
    if not (is_interrupted or config):
        cause = next((trial.error for trial in record.trials if trial.error), "")
        raise InputError(f"No trial trained to the end. {cause}\nOnce it is mended, add --resume.")
    return SweepResult._of(record, page, config, is_interrupted)
