"""The player that a snapshot becomes, and the options that it takes."""

import dataclasses
from pathlib import Path
from typing import Literal

from pydantic import Field

from sparring.envs.compiled_game import CompiledGame
from sparring.envs.errors import InputError
from sparring.envs.game import Game
from sparring.players.afterstates.player import AfterstatePlayer
from sparring.players.player import Player, PlayerOptions
from sparring.players.search.terms import MAX_SIMULATIONS as MAX_GUIDED
from sparring.players.snapshot import MAX_DEPTH, MAX_NODES, Snapshot


class SnapshotOptions(PlayerOptions):
    sample: bool | None = None
    network: str | None = None
    sims: int | None = Field(default=None, ge=0, le=MAX_GUIDED)
    root: Literal["puct", "gumbel"] | None = None
    depth: int | None = Field(default=None, ge=1, le=MAX_DEPTH)
    nodes: int | None = Field(default=None, ge=1, le=MAX_NODES)
    ms: int | None = Field(default=None, ge=1, le=10**8)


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
    if snapshot.values_afterstates:
        own, usable = {"depth"}, "depth=N"
    elif snapshot.architecture.is_nnue:
        own, usable = {"nodes", "ms"}, "nodes=N or ms=N"
    else:
        own, usable = {"sims", "root", "sample"}, "sims=N"
    if foreign := [key for key, value in options if value and key not in {"name", "network", *own}]:
        raise InputError(f"{path} does not take {foreign[0]}. It looks ahead with {usable}.")
    if options.sample and not (snapshot.has_policy or options.sims):
        raise InputError(f"{path} has learned values, not chances. Leave out sample.")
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
