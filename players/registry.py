"""Players by spec: `KIND[:ARGUMENT][,option=value...]`, a run, a snapshot, an engine or a file."""

import dataclasses
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from sparring.envs import shipped
from sparring.envs.compiled_game import CompiledGame
from sparring.envs.errors import InputError, unknown
from sparring.envs.foreign.game import ForeignGame
from sparring.envs.game import Game
from sparring.envs.options import Options, plain_value, split_commas, split_pairs
from sparring.envs.registry import find_game
from sparring.envs.seeds import check_seed
from sparring.envs.user_code import anchored, names_a_file
from sparring.players.afterstates.player import AfterstatePlayer
from sparring.players.champions import CHAMPION, champion_path
from sparring.players.copying_mcts import CopyingMctsPlayer
from sparring.players.mcts import MAX_SIMULATIONS, MctsPlayer
from sparring.players.player import Player
from sparring.players.runs import PathLike, RunIndex, absolute, find_home, list_runs, snapshot_path
from sparring.players.search.terms import MAX_SIMULATIONS as MAX_GUIDED
from sparring.players.snapshot import MAX_DEPTH, MAX_NODES, SUFFIX, Snapshot
from sparring.players.solved import TablePlayer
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
SEARCH_OPTIONS = ("sims", "depth", "nodes", "ms", "root", "sample")
RESERVED = {*BUILT_IN, CHAMPION, "uci"}
"""Names that no run may take."""


class PlayerOptions(Options):
    name: str | None = Field(default=None, min_length=1, max_length=200, pattern=r"^\P{Cc}*$")


class SnapshotOptions(PlayerOptions):
    sample: bool | None = None
    network: str | None = None
    sims: int | None = Field(default=None, ge=0, le=MAX_GUIDED)
    root: Literal["puct", "gumbel"] | None = None
    depth: int | None = Field(default=None, ge=1, le=MAX_DEPTH)
    nodes: int | None = Field(default=None, ge=1, le=MAX_NODES)
    ms: int | None = Field(default=None, ge=1, le=10**8)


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


def baselines(game: Game) -> list[Player]:
    """`random`, and the game's own simple players."""
    own = [name for name, entry in BUILT_IN.items() if entry.baseline_of == game.name]
    return [load(name, game) for name in ["random", *own]]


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
        # Suggest `mcts:50` for `mtcs:50`.
        count = "".join(head.partition(":")[1:]) or ":400"
        usages = [entry.usage.replace(":N", count) for entry in BUILT_IN.values()]
        raise unknown("player", head, [*usages, CHAMPION, *(run + at + which for run in runs)])
    steps = RunIndex.read(home / run_id).select(run_id, which if at else "latest")
    return {f"{run_id}@{step}": snapshot_path(home / run_id, step) for step in steps}


def load_file(path: Path, game: Game, options: SnapshotOptions) -> Player:
    """The player of a snapshot file. A user's own `network` runs only if it is named here."""
    snapshot, network = Snapshot.read(path), options.network
    _check_search(path, snapshot, game, options)
    if not snapshot.suits(game):
        raise InputError(
            f"{path} was trained for {snapshot.game.spec}, and cannot play {game.spec}."
        )
    if snapshot.architecture.is_users != bool(network):
        if network:
            raise InputError(f"{path} has one of Sparring's own networks: leave out network.")
        raise InputError(
            f"{path} needs the code of its network. If you trust that, add "
            f",network={snapshot.architecture.kind} to the player."
        )
    if network:
        architecture = snapshot.architecture.model_copy(update={"kind": network})
        snapshot = dataclasses.replace(snapshot, architecture=architecture)
    try:
        return player_of(snapshot, game, options)
    except RuntimeError:
        raise InputError(f"The weights in {path} do not fit the network that it names.") from None


def _check_search(path: Path, snapshot: Snapshot, game: Game, options: SnapshotOptions) -> None:
    own = {"nodes", "ms"} if snapshot.architecture.is_nnue else {"sims", "root", "sample"}
    own = {"depth"} if snapshot.depth else own
    if foreign := [key for key in SEARCH_OPTIONS if key not in own and getattr(options, key)]:
        usable = " or ".join(f"{key}=N" for key in SEARCH_OPTIONS[:4] if key in own)
        raise InputError(f"{path} does not take {foreign[0]}. It looks ahead with {usable}.")
    if options.sims and not isinstance(game, CompiledGame):
        raise InputError(f"sims needs a compiled game, which {game.name} is not. Leave it out.")
    if options.sims and snapshot.discount is None:
        raise InputError(f"{path} has learned no values to search with. Leave out sims.")
    if options.root and (game.simultaneous or not options.sims):
        raise InputError("root is for a search with sims, in a game of turns. Leave it out.")


def player_of(snapshot: Snapshot, game: Game, options: SnapshotOptions) -> Player:
    if snapshot.depth is not None:
        return AfterstatePlayer(game, snapshot, options.depth or snapshot.depth)
    if snapshot.architecture.is_nnue:
        from sparring.players.nnue.player import AlphaBetaPlayer

        return AlphaBetaPlayer(game, snapshot, options.nodes, options.ms)
    from sparring.players.networks.player import NetworkPlayer, SearchingPlayer  # and so torch

    if options.sims:
        gumbel = options.root == "gumbel"
        return SearchingPlayer(game, snapshot, options.sample, options.sims, gumbel)
    return NetworkPlayer(game, snapshot, options.sample)
