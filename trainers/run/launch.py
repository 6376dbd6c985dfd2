"""The function `train`, which checks the config and the run's folder before Ray starts."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from sparring.core import notebook
from sparring.core.errors import InputError, unknown_name
from sparring.envs.registry import find_game
from sparring.league.store import database
from sparring.league.store.folders import contents, lock_folder
from sparring.league.store.transfer import restore_from_mirror
from sparring.players.champions import earlier_champion_among
from sparring.players.registry import RESERVED
from sparring.players.snapshots.runs import PathLike, find_home, list_runs, snapshot_path
from sparring.players.snapshots.snapshot import SUFFIX, Snapshot
from sparring.trainers.config.files import read_config, read_overrides, versions_of
from sparring.trainers.config.plan import Plan
from sparring.trainers.config.schema import Values, as_values, flatten, resolve
from sparring.trainers.config.settings import INCIDENTAL, Settings
from sparring.trainers.run.checkpoint import Checkpoint, is_run
from sparring.trainers.run.resources import allocate
from sparring.trainers.run.results import Progress, TrainResult
from sparring.trainers.self_play.state import initial_tensors

RUN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
FIXED = ("game", "algorithm", "network", "exploit")  # a run's weights and ratings depend on these


class Mode(NamedTuple):
    """What to do if the run exists. At most one is set."""

    resume: bool
    force: bool
    auto_resume: bool

    @classmethod
    def of(cls, resume: bool, force: bool, auto_resume: bool) -> Self:
        if resume + force + auto_resume > 1:
            raise InputError(
                "--resume continues a run, --auto-resume starts or continues it, and --force "
                "deletes it: give only one."
            )
        return cls(resume, force, auto_resume)


def train(
    config: PathLike,
    overrides: Iterable[str] | Mapping[str, Any] = (),
    *,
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
) -> TrainResult:
    """Train a shipped config by name, or a YAML file, as the run `run_id` in the home.

    `overrides` are `key=value` strings, or a mapping of dotted keys, in which a game or a player
    may be an object. `run_id` defaults to the config's name. `resume` continues that run, and
    `force` deletes it first. `time` is how long this call trains. Ctrl-C saves, and returns a
    result that says `interrupted`.

    `auto_resume` starts the run, or continues it if the same arguments have started it before.
    `time` is then that of the whole run. `encoding` is that of the config's file.
    """
    mode = Mode.of(resume, force, auto_resume)
    written, changes = read_config(str(config), encoding), read_overrides(overrides)
    flags = {"time": time, "seed": seed, "workers": workers}
    folder = run_folder(find_home(home), default_id(config) if run_id is None else run_id)
    return start(folder, written, changes, flags, mode, address, on_progress)


def start(
    folder: Path,
    config: Values | None,
    overrides: Values,
    flags: Values,
    mode: Mode,
    address: str | None,
    on_progress: Callable[[Progress], None] | None,
) -> TrainResult:
    """Begin or continue the run in that folder. A resume without a `config` keeps the run's own."""
    (resume, force, auto_resume), written = mode, config or {}
    changes = overrides | {key: value for key, value in flags.items() if value is not None}

    def prepare() -> tuple[Plan, Checkpoint]:
        if resume:
            return resumed(folder, config, changes, more_time=flags["time"] is not None)
        if auto_resume and is_run(folder):
            _check_same_run(folder, written, changes, f"The run {folder.name!r}")
            return resumed(folder, written, changes, more_time=False)
        check_vacant(folder, force)
        return begin(folder, written, written | changes)

    if resume or auto_resume:
        recover(folder, (written, changes) if auto_resume else None)
    prepare()  # so that a mistake leaves no folder behind
    with lock_folder(folder):
        plan, checkpoint = prepare()  # now that no other process can be changing the run
        from sparring.trainers.run.loop import run  # RLlib takes seconds to import

        with allocate(plan, address) as resources:
            show = on_progress or notebook.progress_display()
            return run(folder, plan, resources, checkpoint, show)


def begin(
    folder: Path, recipe: Values, values: Values, champion: Path | None = None
) -> tuple[Plan, Checkpoint]:
    """Return the plan and the first checkpoint of a new run. `recipe` is what its config says."""
    plan = new_plan(values, folder, champion)
    settings, pins = as_values(plan.settings), _pins(plan)
    return plan, Checkpoint(run_id=folder.name, settings=settings, recipe=recipe, players=pins)


def new_plan(values: Values, folder: Path, champion: Path | None = None) -> Plan:
    return Plan.of(_resolve_anchored(values), folder, {}, champion).with_initial_weights()


def _resolve_anchored(values: Values) -> Settings:
    """Return validated settings, in which the game means the same from any folder."""
    settings = resolve(values)
    return settings.model_copy(update={"game": find_game(settings.game).spec})


def _pins(plan: Plan) -> dict[str, str]:
    return {spec: player.spec for spec, player in plan.fixed_players.items()}


def default_id(config: PathLike) -> str:
    return re.sub(r"[^\w.-]", "-", Path(config).stem, flags=re.ASCII)


def run_folder(home: Path, run_id: str) -> Path:
    if not RUN_ID.fullmatch(run_id) or run_id.endswith((SUFFIX, ".py")):
        raise InputError(
            f"{run_id!r} cannot be a run id. Give a --run-id of up to 100 letters, digits and "
            "- _ . that starts with a letter or digit."
        )
    if run_id.lower() in RESERVED or run_id.lower().startswith("mlflow"):
        raise InputError(f"The name {run_id!r} is taken by Sparring itself. Give another --run-id.")
    return home / run_id


def check_vacant(folder: Path, force: bool) -> None:
    if not contents(folder):
        return
    if not is_run(folder):
        raise InputError(f"{folder} exists, and is not a run. Give another --run-id.")
    if not force:
        raise InputError(
            f"The run {folder.name!r} exists. Add --resume to continue it or --force to replace "
            "it, or give another --run-id."
        )


def recover(folder: Path, expected: tuple[Values, Values] | None = None) -> None:
    """If the home lacks the run and a shared MLflow has it, bring it back from there.

    A run that is not of the `expected` config and changes is refused, and leaves nothing behind.
    """

    def check(staged: Path) -> None:
        if not is_run(staged):
            raise InputError(f"In MLflow, {folder.name!r} is no training run. Check the --run-id.")
        if expected is not None:
            _check_same_run(staged, *expected, f"MLflow's run {folder.name!r}")

    restore_from_mirror(folder, check)


def _check_same_run(folder: Path, config: Values, changes: Values, label: str) -> None:
    """Refuse a run that these values would not have started, but for its length and hardware."""
    checkpoint = Checkpoint.read(folder)
    values = _unless_upgraded(config, checkpoint) | changes
    ours, theirs = (
        flatten(settings.model_dump(mode="json", exclude=INCIDENTAL - {"seed"}))
        for settings in (_resolve_anchored(values), resolve(checkpoint.settings))
    )
    if keys := [key for key in ours if identity(ours[key]) != identity(theirs[key])]:
        key, more = keys[0], f", and differs in {len(keys) - 1} more" if keys[1:] else ""
        raise InputError(
            f"{label} has {key}={theirs[key]} in place of {ours[key]}{more}.\n"
            "Give another --run-id, or --resume to continue that run all the same."
        )


def _unless_upgraded(config: Values, checkpoint: Checkpoint) -> Values:
    """Return the config, or the one that the run began with if Sparring has retuned that since."""
    return checkpoint.recipe if checkpoint.recipe in versions_of(config) else config


def resumed(
    folder: Path, config: Values | None, changes: Values, more_time: bool
) -> tuple[Plan, Checkpoint]:
    """Lay what was edited in the config since, and then the overrides, over the run's settings."""
    if not is_run(folder):
        if runs := list_runs(folder.parent):
            raise unknown_name("run", folder.name, runs)
        raise InputError(f"{folder.parent} has no run to resume. Leave out --resume to start one.")
    checkpoint = Checkpoint.read(folder)
    written = checkpoint.recipe if config is None else _unless_upgraded(config, checkpoint)
    removed = checkpoint.recipe.keys() - written.keys()
    kept = {key: value for key, value in checkpoint.settings.items() if key not in removed}
    edited = dict(item for item in written.items() if item not in checkpoint.recipe.items())
    before, settings = resolve(checkpoint.settings), _resolve_anchored(kept | edited | changes)
    for key in FIXED:
        if identity(getattr(settings, key)) != identity(getattr(before, key)):
            raise InputError(
                f"A run's {key} cannot change, and {folder.name!r} has {getattr(before, key)}. "
                "Keep it, or start another run."
            )
    if more_time and settings.time:
        done = settings.steps is not None and checkpoint.steps >= settings.steps
        budget = {
            "time": checkpoint.seconds + settings.time,
            "steps": None if done else settings.steps,
        }
        settings = settings.model_copy(update=budget)
    if checkpoint.steps or (folder / database.FILE).exists():
        with database.Store(folder) as league:
            champion = earlier_champion_among(league.game, league.players())
            plan = Plan.of(settings, folder, checkpoint.players, champion)
            _check_same_league(plan, league)
            _catch_up(checkpoint, league)
    else:
        plan = Plan.of(settings, folder, checkpoint.players)
    checkpoint.settings, checkpoint.recipe = as_values(plan.settings), written
    checkpoint.players |= _pins(plan)
    checkpoint.clock.advance(checkpoint.clock.spent, settings)
    return plan, checkpoint


def _check_same_league(plan: Plan, league: database.Store) -> None:
    """Refuse a game or an anchor that has changed, since the ratings must not start again."""
    run = league.folder.name
    if not plan.game.plays_like(league.game):
        raise InputError(f"The spaces of {plan.game.spec} have changed. Start another run.")
    if plan.game.rules_differ(league.game):
        raise InputError(
            f"{plan.game.spec} now plays differently than when {run!r} began.\n"
            f"Restore its rules, or start another run with init_from={run}."
        )
    for player in plan.fixed_players.values():
        league.entrant_of(player)


def _catch_up(checkpoint: Checkpoint, league: database.Store) -> None:
    """Move a checkpoint that is behind the league on, since no step may be reached twice."""
    later = {
        step: entrant for step, entrant in league.snapshots().items() if step > checkpoint.steps
    }
    for step, entrant in later.items():
        path, is_main = snapshot_path(league.folder, step), entrant.role == database.MAIN
        if is_main and path.exists():
            checkpoint.tensors |= initial_tensors(Snapshot.read(path).weights)
        checkpoint.clock.spent = checkpoint.clock.spent._replace(
            steps=step if is_main else step + 1
        )


def identity(setting: object) -> str:
    """Return the setting as text, less the folder of any user's file in it, since that may move."""
    return re.sub(r"/.*/(?=[^/]*\.py:)", "", str(setting))
