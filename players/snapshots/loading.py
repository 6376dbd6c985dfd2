"""The player that a snapshot becomes, and the options that it takes."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from sparring.core.errors import InputError
from sparring.envs.game import Game
from sparring.players.afterstates.player import AfterstatePlayer
from sparring.players.player import Player, PlayerOptions
from sparring.players.search import why_no_guided_search
from sparring.players.search.base import MAX_SIMULATIONS as MAX_GUIDED
from sparring.players.snapshots.snapshot import MAX_DEPTH, MAX_NODES, Kind, Snapshot


class SnapshotOptions(PlayerOptions):
    """The options that may follow a snapshot's spec. docs/league.md explains them."""

    sample: bool | None = None
    network: str | None = None
    sims: int | None = Field(default=None, ge=0, le=MAX_GUIDED)
    root: Literal["puct", "gumbel"] | None = None
    depth: int | None = Field(default=None, ge=1, le=MAX_DEPTH)
    nodes: int | None = Field(default=None, ge=1, le=MAX_NODES)
    ms: int | None = Field(default=None, ge=1, le=10**8)


def load_file(path: Path, game: Game, options: SnapshotOptions) -> Player:
    """Return the player of a snapshot file. A user's own `network` runs only if it is named."""
    snapshot, network = Snapshot.read(path), options.network
    _check_options(path, snapshot, game, options)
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
        player = player_of(snapshot, game, options)
    except RuntimeError:
        raise InputError(f"The weights in {path} do not fit the network that it names.") from None
    player.file = path
    return player


def player_of(snapshot: Snapshot, game: Game, options: SnapshotOptions) -> Player:
    """Return the player for the snapshot's kind. Raise `RuntimeError` if its weights do not fit."""
    return PLAYERS[snapshot.kind].build(snapshot, game, options)


def _check_options(path: Path, snapshot: Snapshot, game: Game, options: SnapshotOptions) -> None:
    entry = PLAYERS[snapshot.kind]
    allowed = {"name", "network", *entry.options}
    if refused := [key for key, value in options if value and key not in allowed]:
        raise InputError(f"{path} does not take {refused[0]}. It looks ahead with {entry.search}.")
    if options.sample and not (snapshot.kind == Kind.POLICY or options.sims):
        raise InputError(f"{path} has learned values, not probabilities. Leave out sample.")
    if options.sims and (reason := why_no_guided_search(game)):
        raise InputError(f"Leave out sims, which cannot search {game.name}: {reason}.")
    if options.sims and snapshot.discount is None:
        raise InputError(f"{path} has learned no values to search with. Leave out sims.")
    if options.root and (game.simultaneous or not options.sims):
        raise InputError("root is for a search with sims, in a game of turns. Leave it out.")


def _network_player(snapshot: Snapshot, game: Game, options: SnapshotOptions) -> Player:
    from sparring.players.snapshots.network_player import NetworkPlayer, SearchPlayer  # and torch

    if options.sims:
        return SearchPlayer(game, snapshot, options.sample, options.sims, options.root == "gumbel")
    return NetworkPlayer(game, snapshot, options.sample)


def _afterstate_player(snapshot: Snapshot, game: Game, options: SnapshotOptions) -> Player:
    return AfterstatePlayer(game, snapshot, options.depth or snapshot.depth or 1)


def _alpha_beta_player(snapshot: Snapshot, game: Game, options: SnapshotOptions) -> Player:
    from sparring.players.engines.nnue.player import AlphaBetaPlayer

    return AlphaBetaPlayer(game, snapshot, options.nodes, options.ms)


class PlayerEntry(NamedTuple):
    build: Callable[[Snapshot, Game, SnapshotOptions], Player]
    options: tuple[str, ...]
    search: str
    """How a user makes it look ahead."""


PLAYERS = {
    Kind.POLICY: PlayerEntry(_network_player, ("sims", "root", "sample"), "sims=N"),
    Kind.Q_VALUES: PlayerEntry(_network_player, ("sims", "root", "sample"), "sims=N"),
    Kind.AFTERSTATE: PlayerEntry(_afterstate_player, ("depth",), "depth=N"),
    Kind.NNUE: PlayerEntry(_alpha_beta_player, ("nodes", "ms"), "nodes=N or ms=N"),
}
