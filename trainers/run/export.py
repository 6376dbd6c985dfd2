"""The function `export_onnx`: a trained player as an ONNX file, and if asked, an MLflow model."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from sparring.core.errors import InputError
from sparring.core.options import split_commas, split_pairs
from sparring.core.storage import write_atomically
from sparring.core.user_code.loading import absolute_spec
from sparring.envs.game import Game
from sparring.envs.registry import GameLike, find_game
from sparring.envs.wrappers.sources import is_user_source
from sparring.league.limits import check_count
from sparring.players.champions import is_champion
from sparring.players.player import Player
from sparring.players.registry import BUILT_IN, load, snapshot_paths
from sparring.players.snapshots.runs import PathLike, absolute, find_home
from sparring.players.snapshots.snapshot import SUFFIX, Snapshot
from sparring.trainers.run.checkpoint import mlflow_run_of

SEARCH_OPTIONS = ("sims", "root", "depth", "nodes", "ms")


def export_onnx(
    player: PathLike | Player,
    path: PathLike,
    *,
    game: GameLike | None = None,
    seat: int | None = None,
    mlflow: bool = False,
    home: PathLike | None = None,
) -> dict[str, Any]:
    """Write a snapshot's network to `path`, once it agrees with the player on 1,000 positions.

    `game` must be named if it is the user's own, or the player is `champion`. Where each seat has a
    network, `seat` says which, from 1. With `mlflow`, it is also logged as an MLflow model.

    Return the `onnx` path, the `inputs` and `outputs`, the `positions` that were checked, the
    `largest_difference` on those, and any `model_uri`.
    """
    root, target, spec = find_home(home), absolute(path), _spec_of(player)
    head, *pairs = split_commas(spec)
    options = split_pairs(pairs)
    if head.partition(":")[0] in BUILT_IN or (":" in head and not head.endswith(SUFFIX)):
        raise InputError(f"{head} has no network of Sparring's. Name a run or a snapshot.")
    if searching := [key for key in SEARCH_OPTIONS if key in options]:
        raise InputError(f"A model has the network, and no search: leave out {searching[0]}.")
    if target.is_dir() or not target.parent.is_dir() or target.suffix == SUFFIX:
        raise InputError(f"Cannot write {target}. Name a new .onnx file in a folder that exists.")
    named = player.game if game is None and isinstance(player, Player) else game
    variant = _game_of(head, root) if named is None else find_game(named)
    loaded = load(spec, variant, home=root)
    assert loaded.file
    snapshot = Snapshot.read(loaded.file)
    if "network" in options:
        network = snapshot.architecture.model_copy(
            update={"kind": absolute_spec(options["network"])}
        )
        snapshot = replace(snapshot, architecture=network)

    from sparring.players.models.onnx_export import to_onnx  # torch takes seconds to import

    exported = to_onnx(snapshot, variant, _seat(variant, seat), getattr(loaded, "sample", False))
    try:
        write_atomically(target, exported.model)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from None
    result: dict[str, Any] = {"onnx": target, **exported._asdict()}
    del result["model"]
    if mlflow:
        from sparring.infra.tracking.models import log_onnx_model

        params = {"player": loaded.spec, "game": variant.spec, "step": snapshot.step}
        name = re.sub(r"[^\w-]", "-", Path(head).name.removesuffix(SUFFIX), flags=re.ASCII)
        run_id = mlflow_run_of(loaded.file.parent.parent)
        logged = root, exported.model, name, variant.name, run_id, params
        result["model_uri"] = log_onnx_model(*logged)
    return result


def _spec_of(player: PathLike | Player) -> str:
    if not (isinstance(player, Player) or callable(player)):
        return str(player)
    if not (isinstance(player, Player) and player.file and player.file.suffix == SUFFIX):
        raise InputError("That player is no snapshot of Sparring's. Name a run or a snapshot.")
    return ",".join([str(player.file), *split_commas(player.spec)[1:]])


def _game_of(head: str, home: Path) -> Game:
    """Return the game that a snapshot names, unless playing that would run a user's code."""
    if is_champion(head):
        raise InputError("Say whose champion it is, as in --game forest.")
    game = Snapshot.peek(next(iter(snapshot_paths(head, None, home).values()))).game
    if is_user_source(game.name):
        raise InputError(
            f"The check runs the game's code. If you trust that, add --game {game.spec}"
        )
    return find_game(game.spec)


def _seat(game: Game, seat: int | None) -> int | None:
    if not game.seat_spaces:
        if seat is not None:
            raise InputError(f"All seats of {game.name} share one network: leave out --seat.")
        return None
    if seat is None:
        raise InputError(f"Each seat has its own network. Add --seat, from 1 to {game.seats}.")
    return check_count("--seat", seat, 1, game.seats) - 1
