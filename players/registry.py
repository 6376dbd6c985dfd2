"""Loading players by spec: `KIND[:ARGUMENT][,option=value...]`, a run, a file or an engine."""

import os
import pkgutil
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sparring.core.errors import InputError, unknown_name
from sparring.core.options import parse_value, split_commas, split_pairs
from sparring.core.seeds import check_seed
from sparring.core.user_code import job_files
from sparring.core.user_code.loading import absolute_spec, is_file_spec
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.game import Game
from sparring.envs.registry import GameLike, find_game
from sparring.players import objects
from sparring.players.baselines.uniform import RandomPlayer
from sparring.players.champions import CHAMPION, champion_path, is_champion
from sparring.players.player import Player, PlayerOptions
from sparring.players.search.uct import MAX_SIMULATIONS, MctsPlayer
from sparring.players.snapshots.loading import SnapshotOptions, load_file
from sparring.players.snapshots.runs import (
    PathLike,
    RunIndex,
    absolute,
    find_home,
    list_runs,
    snapshot_path,
)
from sparring.players.snapshots.snapshot import SUFFIX
from sparring.players.solvers import TablePlayer
from sparring.players.user_player import UserPlayer


class BuiltIn(NamedTuple):
    """The registry entry of a player that needs no weights."""

    usage: str
    summary: str
    build: Callable[..., Player]
    """The factory. It takes the game, and the text after the colon if `usage` has one."""
    baseline_of: str | None = None
    """The one game that it plays, if it does not play all."""


def _mcts(game: Game, simulations: str) -> Player:
    count = int(simulations) if simulations.isdecimal() and len(simulations) < 20 else 0
    if not 1 <= count <= MAX_SIMULATIONS:
        raise InputError(f"mcts takes from 1 to {MAX_SIMULATIONS:,} simulations, as in mcts:400.")
    return MctsPlayer(game, count)


def _lazy_factory(name: str) -> Callable[[Game], Player]:
    return lambda game: pkgutil.resolve_name(name)(game)


BUILT_IN = {
    "random": BuiltIn("random", "uniform over the legal moves", RandomPlayer),
    "table": BuiltIn(
        "table", "perfect play, or CFR's, in a game that is small enough", TablePlayer
    ),
    "mcts": BuiltIn("mcts:N", "tree search with N random rollouts a move", _mcts),
    "random-split": BuiltIn(
        "random-split",
        "betting: cuts its chips at random, and bets the pieces",
        _lazy_factory("sparring.players.baselines.random_split:RandomSplit"),
        baseline_of="betting",
    ),
    "dellacherie": BuiltIn(
        "dellacherie",
        "tetris: the classic hand-tuned evaluation",
        _lazy_factory("sparring.players.baselines.dellacherie:Dellacherie"),
        baseline_of="tetris",
    ),
}
RESERVED = {*BUILT_IN, CHAMPION, "uci"}
"""Names that no run may take."""
MODELS = {
    "onnx": "sparring.players.models.onnx_player:OnnxPlayer",
    "rllib": "sparring.players.models.rllib_player:RLlibPlayer",
}
"""The players of models from elsewhere, by the prefix of their paths."""

PlayerLike = PathLike | objects.PlayerObject
"""A player's spec, a `Player`, or a function of (observation, mask, rng)."""


def player_specs(players: Sequence[PlayerLike] | Mapping[str, PlayerLike]) -> list[str]:
    """Return a spec for each player, by which this process can load it. A mapping names them."""
    if isinstance(players, str):
        raise InputError(f"Give the players as a list, as in [{players!r}].")
    named = players.items() if isinstance(players, Mapping) else [(None, p) for p in players]
    with objects.distinct_names():
        return [
            (f"{player}" if name is None else f"{player},name={name}")
            if isinstance(player, str | int | os.PathLike)
            else objects.register(player, name)
            for name, player in named
        ]


def load(
    spec: PlayerLike, game: GameLike | Game, *, seed: int = 0, home: PathLike | None = None
) -> Player:
    """Load the player that `spec` names, such as `mcts:400`, `table`, `my-run@best` or a path.

    It may also be a function of (observation, mask, rng). `seed` seeds its `act`. Runs are looked
    up in `home`, by default `SPARRING_HOME` or `./runs`.
    """
    players = load_all(player_specs([spec])[0], find_game(game), find_home(home))
    if len(players) > 1:
        raise InputError(f"{spec} is {len(players)} players. Name one: ID, ID@best or ID@STEP.")
    players[0].seed = check_seed(seed)
    return players[0]


def load_again(spec: str, game: Game, home: Path, champion: Path | None) -> Player:
    """Load a player whose spec was stored, when `champion` may have stood for that other file."""
    if champion and split_commas(spec)[0] == CHAMPION:
        return load_all(spec, game, home, champion)[0]
    return load(spec, game, home=home)


def load_all(spec: str, game: Game, home: Path, copy: Path | None = None) -> list[Player]:
    """Load the players that `spec` names: one, or for `ID@all` every snapshot of a run.

    `copy` is a file to read in place of the snapshot that it names.
    """
    head, *pairs = split_commas(spec)
    values = split_pairs(pairs)
    players: dict[str, Player]
    external_options = {key: text for key, text in values.items() if key != "name"}
    if head.startswith(f"{objects.KIND}:"):
        options = PlayerOptions.read(values, "player option")
        player = objects.load_object_player(head, game)
        player.name = options.name or head
        return [player]
    if head.partition(":")[0] == "uci" or is_file_spec(head):
        options = PlayerOptions.read({"name": values.get("name")}, "player option")
        players = _external_player(head, game, external_options)
    elif model := _model_of(head):
        model_class = pkgutil.resolve_name(MODELS[model[0]])
        options = model_class.Options.read(values, "player option")
        path = copy or absolute(job_files.local_path(model[1]))
        players = {_pinned_model(*model): model_class(game, path, options)}
    elif head.partition(":")[0] in BUILT_IN:
        options = PlayerOptions.read(values, "player option")
        players = {head: _built_in(head, game)}
    else:
        options = SnapshotOptions.read(values, "player option")
        if options.network:
            values["network"] = absolute_spec(options.network)
            options = options.model_copy(update={"network": values["network"]})
        paths = {head: copy} if copy else snapshot_paths(head, game, home)
        players = {
            pinned_spec: load_file(path, game, options) for pinned_spec, path in paths.items()
        }

    tail = "".join(f",{key}={value}" for key, value in values.items() if key != "name")
    for pinned_spec, player in players.items():
        player.spec = pinned_spec + tail
        if head.endswith("@all"):
            step = pinned_spec.rpartition("@")[2]
            player.name = f"{options.name}@{step}" if options.name else player.spec
        else:
            player.name = options.name or spec
    return list(players.values())


def model_path(spec: str) -> str | None:
    """Return the path, as it is written, of a player such as `onnx:FILE`."""
    model = _model_of(split_commas(spec)[0])
    return model and model[1]


def pinned_checkpoint(spec: str) -> str | None:
    """Return `rllib:CHECKPOINT` with an absolute path, or None for any other player."""
    model = _model_of(split_commas(spec)[0])
    return _pinned_model(*model) if model and model[0] == "rllib" else None


def hidden_information_notes(game: Game, specs: Mapping[str, str]) -> list[str]:
    """Return a note if one of these specs, given by name, may have searched what it cannot see."""
    searchers = [name for name, spec in specs.items() if simulations_in(spec)]
    if not searchers or game.hidden_information is not None:
        return []
    names = searchers[0] + (f" and {len(searchers) - 1:,} more" if searchers[1:] else "")
    is_compiled = isinstance(game, CompiledGame) or hasattr(game, "reasons")
    fix = (
        "set hidden_information = False in its class"
        if is_compiled
        else "add the game option sparring_hidden=false"
    )
    return [
        f"The search of {names} copies the whole game, and so may have seen hidden information. "
        f"If the game has none, {fix}."
    ]


def simulations_in(spec: str) -> int:
    """Return the simulations for each move that a player's spec asks of the tree search."""
    head, *pairs = split_commas(spec)
    if is_file_spec(head) or head.startswith("uci:"):  # their options may mean anything
        return 0
    counts = (re.fullmatch(r"(?:mcts:|sims=)(\d+)", part.strip()) for part in (head, *pairs))
    return sum(int(count[1]) for count in counts if count)


def baseline_names(game: Game) -> list[str]:
    """Return `random` and the names of the baselines that are specific to this game."""
    return ["random", *(name for name, entry in BUILT_IN.items() if entry.baseline_of == game.name)]


def baselines(game: Game) -> list[Player]:
    """Load every baseline player of the game."""
    return [load(name, game) for name in baseline_names(game)]


def _external_player(head: str, game: Game, options: dict[str, str]) -> dict[str, Player]:
    """Load a UCI engine or a user's player, keyed by a spec that has its absolute path."""
    kind, _, program = head.partition(":")
    if kind != "uci":
        values = {key: parse_value(text) for key, text in options.items()}
        return {absolute_spec(head): UserPlayer.of_factory(game, absolute_spec(head), values)}
    from sparring.players.engines.uci.player import UciPlayer

    engine = UciPlayer(game, program, options)
    return {f"uci:{engine.program}": engine}


def _model_of(head: str) -> tuple[str, str] | None:
    kind, colon, path = head.partition(":")
    if colon and kind in MODELS and not path:
        raise InputError(f"Name the model's path after the colon, as in {kind}:PATH.")
    return (kind, path) if colon and kind in MODELS else None


def _pinned_model(kind: str, path: str) -> str:
    return f"{kind}:{job_files.original_path(path) or absolute(path).resolve()}"


def _built_in(head: str, game: Game) -> Player:
    kind, colon, argument = head.partition(":")
    entry = BUILT_IN[kind]
    if entry.baseline_of not in (None, game.name):
        raise InputError(f"{kind} plays only {entry.baseline_of}. `sparring list` has the others.")
    if ":" in entry.usage:
        return entry.build(game, argument)
    if colon:
        raise InputError(f"{kind} takes nothing after a colon: write {kind}.")
    return entry.build(game)


def snapshot_paths(head: str, game: Game | None, home: Path) -> dict[str, Path]:
    """Return the snapshot files that `head` names now, each keyed by a spec that pins it."""
    if is_champion(head) and game:
        return {head: champion_path(game, head)}
    if head.endswith(SUFFIX):
        path = absolute(job_files.local_path(head))
        if not path.is_file():
            raise InputError(f"There is no snapshot at {path}.")
        return {str(job_files.original_path(head) or path): path}
    run_id, at, selector = head.partition("@")
    runs = list_runs(home)
    if run_id not in runs:
        raise _unknown_player(head, game, [run + at + selector for run in runs])
    steps = RunIndex.read(home / run_id).select(run_id, selector if at else "latest")
    return {f"{run_id}@{step}": snapshot_path(home / run_id, step) for step in steps}


def _unknown_player(head: str, game: Game | None, runs: list[str]) -> InputError:
    """Return an error that suggests `mcts:50` for `mtcs:50`, or `uci:stockfish` for `stockfish`."""
    count = "".join(head.partition(":")[1:]) or ":400"
    known = [entry.usage.replace(":N", count) for entry in BUILT_IN.values()]
    known += [f"onnx:{head}"] if head.endswith(".onnx") else []
    if game and game.name == "chess":
        from sparring.players.engines.uci.player import find_program

        known += [f"uci:{head}"] if find_program(head) else []
    return unknown_name("player", head, [*known, CHAMPION, *runs])
