"""Players by spec: `KIND[:ARGUMENT][,option=value...]`, a run, a snapshot, an engine or a file."""

import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from sparring.envs import shipped
from sparring.envs.compiled_game import CompiledGame
from sparring.envs.errors import InputError, unknown
from sparring.envs.foreign.game import ForeignGame
from sparring.envs.game import Game
from sparring.envs.options import plain_value, split_commas, split_pairs
from sparring.envs.registry import find_game
from sparring.envs.seeds import check_seed
from sparring.envs.user_code import anchored, names_a_file
from sparring.players.champions import CHAMPION, champion_path
from sparring.players.copying_mcts import CopyingMctsPlayer
from sparring.players.mcts import MAX_SIMULATIONS, MctsPlayer
from sparring.players.player import Player, PlayerOptions
from sparring.players.runs import PathLike, RunIndex, absolute, find_home, list_runs, snapshot_path
from sparring.players.snapshot import SUFFIX
from sparring.players.solved import TablePlayer
from sparring.players.trained import SnapshotOptions, load_file
from sparring.players.uniform import RandomPlayer
from sparring.players.users import UsersPlayer


class BuiltIn(NamedTuple):
    usage: str
    summary: str
    build: Callable[..., Player]
    """Takes the game, and the text after the colon if `usage` has one."""
    baseline_of: str | None = None
    """The one game that it plays, if it does not play all."""


def _mcts(game: Game, simulations: str) -> Player:
    count = int(simulations) if simulations.isdecimal() and len(simulations) < 20 else 0
    if not 1 <= count <= MAX_SIMULATIONS:
        raise InputError(f"mcts takes from 1 to {MAX_SIMULATIONS:,} simulations, as in mcts:400.")
    if isinstance(game, CompiledGame):
        return MctsPlayer(game, count)
    assert isinstance(game, ForeignGame)
    return CopyingMctsPlayer(game, count)


def _lazily(name: str) -> Callable[[Game], Player]:
    return lambda game: pkgutil.resolve_name(name)(game)


BUILT_IN = {
    "random": BuiltIn("random", "uniform over the legal moves", RandomPlayer),
    "table": BuiltIn("table", "perfect play, in a solved game", TablePlayer),
    "mcts": BuiltIn("mcts:N", "tree search with N random rollouts a move", _mcts),
    "random-split": BuiltIn(
        "random-split",
        "betting: cuts its chips at random, and bets the pieces",
        _lazily("sparring.players.random_split:RandomSplit"),
        baseline_of="betting",
    ),
    "dellacherie": BuiltIn(
        "dellacherie",
        "tetris: the classic hand-tuned evaluation",
        _lazily("sparring.players.dellacherie:Dellacherie"),
        baseline_of="tetris",
    ),
}
RESERVED = {*BUILT_IN, CHAMPION, "uci"}
"""Names that no run may take."""


def load(
    spec: PathLike, game: str | Game, *, seed: int = 0, home: PathLike | None = None
) -> Player:
    """The player that `spec` names, such as `mcts:400`, `table`, `my-run@best` or a path.

    `seed` seeds its `act`. Runs are looked up in `home`, by default `SPARRING_HOME` or `./runs`.
    """
    players = load_all(str(spec), find_game(game), find_home(home))
    if len(players) > 1:
        raise InputError(f"{spec} is {len(players)} players. Name one: ID, ID@best or ID@STEP.")
    players[0].seed = check_seed(seed)
    return players[0]


def load_all(spec: str, game: Game, home: Path) -> list[Player]:
    """The players that `spec` names: one, or for `ID@all` a run's every snapshot."""
    head, *listed = split_commas(spec)
    values = split_pairs(listed)
    players: dict[str, Player]
    theirs = {key: text for key, text in values.items() if key != "name"}
    if head.partition(":")[0] == "uci" or names_a_file(head):
        options = PlayerOptions.read({"name": values.get("name")}, "player option")
        players = _outsider(head, game, theirs)
    elif head.partition(":")[0] in BUILT_IN:
        options = PlayerOptions.read(values, "player option")
        players = {head: _built_in(head, game)}
    else:
        options = SnapshotOptions.read(values, "player option")
        if options.network:
            values["network"] = anchored(options.network)
            options = options.model_copy(update={"network": values["network"]})
        paths = snapshot_paths(head, game, home)
        players = {fixed: load_file(path, game, options) for fixed, path in paths.items()}

    tail = "".join(f",{key}={value}" for key, value in values.items() if key != "name")
    for fixed, player in players.items():
        player.spec = fixed + tail
        if head.endswith("@all"):
            step = fixed.rpartition("@")[2]
            player.name = f"{options.name}@{step}" if options.name else player.spec
        else:
            player.name = options.name or spec
    return list(players.values())


def baseline_names(game: Game) -> list[str]:
    """`random`, and the game's own simple players."""
    return ["random", *(name for name, own in BUILT_IN.items() if own.baseline_of == game.name)]


def baselines(game: Game) -> list[Player]:
    return [load(name, game) for name in baseline_names(game)]


def _outsider(head: str, game: Game, options: dict[str, str]) -> dict[str, Player]:
    """An engine or a user's player, which has options of its own, under its absolute path."""
    kind, _, program = head.partition(":")
    if kind != "uci":
        values = {key: plain_value(text) for key, text in options.items()}
        return {anchored(head): UsersPlayer(game, anchored(head), values)}
    from sparring.players.uci.player import UciPlayer

    engine = UciPlayer(game, program, options)
    return {f"uci:{engine.program}": engine}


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


def snapshot_paths(head: str, game: Game, home: Path) -> dict[str, Path]:
    """The files that `head` means now, each under a spec that will always mean it."""
    if head == CHAMPION:
        return {head: champion_path(game)}
    if head.endswith(SUFFIX):
        path = absolute(shipped.located(head))
        if not path.is_file():
            raise InputError(f"There is no snapshot at {path}.")
        return {str(shipped.full_name(head) or path): path}
    run_id, at, which = head.partition("@")
    runs = list_runs(home)
    if run_id not in runs:
        raise _unknown_player(head, game, [run + at + which for run in runs])
    steps = RunIndex.read(home / run_id).select(run_id, which if at else "latest")
    return {f"{run_id}@{step}": snapshot_path(home / run_id, step) for step in steps}


def _unknown_player(head: str, game: Game, runs: list[str]) -> InputError:
    """Suggests `mcts:50` for `mtcs:50`, and `uci:stockfish` for `stockfish`."""
    count = "".join(head.partition(":")[1:]) or ":400"
    known = [entry.usage.replace(":N", count) for entry in BUILT_IN.values()]
    if game.name == "chess":
        from sparring.players.uci.player import on_path

        known += [f"uci:{head}"] if on_path(head) else []
    return unknown("player", head, [*known, CHAMPION, *runs])
