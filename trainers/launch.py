"""`train`: the config and the run's folder are checked here, before Ray starts."""

import logging
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from sparring.envs.errors import InputError, unknown
from sparring.envs.registry import find_game
from sparring.infra.mirror import find_copy
from sparring.infra.tracking import is_shared
from sparring.league import store
from sparring.league.folders import contents, sole_writer
from sparring.league.transfer import receiving
from sparring.players.registry import RESERVED
from sparring.players.runs import PathLike, find_home, list_runs, snapshot_path
from sparring.players.snapshot import SUFFIX, Snapshot
from sparring.trainers.checkpoint import Checkpoint, first_tensors, is_run
from sparring.trainers.crew import hired
from sparring.trainers.plan import Plan
from sparring.trainers.recipes import Values, flatten, read_overrides, read_recipe, resolve
from sparring.trainers.results import Progress, TrainResult
from sparring.trainers.settings import Settings

RUN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
FIXED = ("game", "algorithm", "network")  # a run's weights and ratings depend on these

log = logging.getLogger(__name__)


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
) -> TrainResult:
    """Train a shipped config by name, or a YAML file, as the run `run_id` in the home.

    `overrides` are `key=value` strings, or a mapping of dotted keys. `run_id` defaults to the
    config's name. `resume` continues that run, and `force` deletes it first. `time` is how long
    this call trains. Ctrl-C saves, and returns a result that says `interrupted`.
    """
    check_mode(resume, force)
    recipe, changes = read_recipe(str(config)), read_overrides(overrides)
    flags = {"time": time, "seed": seed, "workers": workers}
    changes |= {key: value for key, value in flags.items() if value is not None}
    folder = run_folder(find_home(home), default_id(config) if run_id is None else run_id)

    def prepare() -> tuple[Plan, Checkpoint]:
        if resume:
            return _continue(folder, recipe, changes, more_time=time is not None)
        check_vacant(folder, force)
        plan = new_plan(recipe | changes, folder)
        return plan, Checkpoint(folder.name, _dotted(plan), recipe, _pins(plan))

    if resume:
        recover(folder)
    prepare()  # so that a mistake leaves no folder behind
    with sole_writer(folder):
        plan, state = prepare()  # now that no other process can be changing the run
        from sparring.trainers.run import run  # RLlib takes seconds to import

        with hired(plan.settings, address) as crew:
            return run(plan, crew, state, on_progress or (lambda _: None))


def new_plan(values: Values, folder: Path) -> Plan:
    plan = Plan.of(_settle(values), folder, {})
    plan.first_weights()
    return plan


def _settle(values: Values) -> Settings:
    """Validated settings, in which the game means the same from any folder."""
    settings = resolve(values)
    return settings.model_copy(update={"game": find_game(settings.game).spec})


def _dotted(plan: Plan) -> Values:
    return flatten(plan.settings.model_dump(mode="json"))


def _pins(plan: Plan) -> dict[str, str]:
    return {spec: player.spec for spec, player in plan.rivals.items()}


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


def check_mode(resume: bool, force: bool) -> None:
    if resume and force:
        raise InputError("--resume continues a run and --force deletes it: give only one.")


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


def recover(folder: Path) -> None:
    """If the home lacks the run and a shared MLflow has it, bring it back from there."""
    if is_shared() and not contents(folder) and (copy := find_copy(folder.parent, folder.name)):
        log.warning("%s is not in this home, so it is taken from %s.", folder.name, copy)
        with receiving(folder) as staged:
            copy.download(staged)
            if not is_run(staged):
                raise InputError(f"In MLflow, {folder.name!r} is a tournament. Check the --run-id.")


def _continue(
    folder: Path, recipe: Values, changes: Values, more_time: bool
) -> tuple[Plan, Checkpoint]:
    """The run's own settings, then what was edited in the config since, then the overrides."""
    if not is_run(folder):
        if runs := list_runs(folder.parent):
            raise unknown("run", folder.name, runs)
        raise InputError(f"{folder.parent} has no run to resume. Leave out --resume to start one.")
    state = Checkpoint.read(folder)
    removed = state.recipe.keys() - recipe.keys()
    kept = {key: value for key, value in state.settings.items() if key not in removed}
    edited = dict(item for item in recipe.items() if item not in state.recipe.items())
    before, settings = resolve(state.settings), _settle(kept | edited | changes)
    for key in FIXED:
        if _identity(getattr(settings, key)) != _identity(getattr(before, key)):
            raise InputError(
                f"A run's {key} cannot change, and {folder.name!r} has {getattr(before, key)}. "
                "Keep it, or start another run."
            )
    if more_time and settings.time:
        done = settings.steps is not None and state.steps >= settings.steps
        budget = {"time": state.seconds + settings.time, "steps": None if done else settings.steps}
        settings = settings.model_copy(update=budget)
    plan = Plan.of(settings, folder, state.players)
    if state.steps or (folder / store.FILE).exists():
        with store.Store(folder) as league:  # the ratings must not silently start again
            if not plan.game.plays_like(league.game):
                raise InputError(f"The spaces of {plan.game.spec} have changed. Start another run.")
            for rival in plan.rivals.values():
                league.entrant_of(rival)
            _catch_up(state, league)
    if state.run_id != folder.name:  # a copy must not write to the original's MLflow run
        state.run_id, state.mlflow_run_id = folder.name, None
    state.settings, state.recipe = _dotted(plan), recipe
    state.players |= _pins(plan)
    state.clock.advance(state.clock.spent, settings)
    return plan, state


def _catch_up(state: Checkpoint, league: store.Store) -> None:
    """The checkpoint before the last may be behind the league, and no step may be reached twice."""
    later = {step: entrant for step, entrant in league.snapshots().items() if step > state.steps}
    for step, entrant in later.items():
        path, is_main = snapshot_path(league.folder, step), entrant.role == store.MAIN
        if is_main and path.exists():
            state.tensors |= first_tensors(Snapshot.read(path).weights)
        state.clock.spent = state.clock.spent._replace(steps=step if is_main else step + 1)


def _identity(setting: object) -> str:
    """The setting as text, less the folder of any user's file in it, since that may move."""
    return re.sub(r"/.*/(?=[^/]*\.py:)", "", str(setting))
