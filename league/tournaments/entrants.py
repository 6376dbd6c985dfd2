"""A tournament's players: keeping their snapshots, and reloading, replacing and adding them."""

import hashlib
import logging
import shlex
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from sparring.core.errors import InputError, unknown_name
from sparring.core.options import split_commas
from sparring.core.storage import atomic_open
from sparring.envs.game import Game
from sparring.league.store.database import Entrant, Store
from sparring.players.champions import CHAMPION, earlier_champion, earlier_champion_among
from sparring.players.player import Player
from sparring.players.registry import load_again, load_all, pinned_checkpoint
from sparring.players.snapshots.snapshot import SUFFIX
from sparring.players.user_player import PLAYER_ERROR

log = logging.getLogger(__name__)


def keep_snapshots(folder: Path, players: Sequence[Player]) -> None:
    """Copy the players' snapshots into the folder, so that it outlives their runs."""
    for player in players:
        copy = _copy_in(folder, player)
        if player.file and not copy.exists():
            copy.parent.mkdir(exist_ok=True)
            with player.file.open("rb") as original, atomic_open(copy, "wb") as file:
                shutil.copyfileobj(original, file)


def check_named(store: Store, specs: Sequence[str]) -> None:
    """Refuse to unpickle an entrant's RLlib checkpoint, unless one of these specs names it too."""
    named = {pinned_checkpoint(spec) for spec in specs}
    for entrant in store.players():
        if pinned_checkpoint(entrant.spec) not in {None, *named}:
            raise InputError(
                f"Loading {entrant.name!r} runs code. If you trust that, name it again among the "
                f"players: {split_commas(entrant.spec)[0]}"
            )


def reload_players(store: Store, game: Game, home: Path, named: Collection[str]) -> list[Player]:
    """Load each entrant again: from the folder's copy, or if it is `named`, by its spec."""
    players = []
    for entrant in store.players():
        copy = _copy_in(store.folder, entrant)
        if entrant.name in named:
            (player,) = load_all(entrant.spec, game, home)
        elif copy.exists():
            (player,) = load_all(entrant.spec, game, home, copy)
        else:
            player = load_again(entrant.spec, game, home, earlier_champion(game, entrant.checksum))
        player.name = entrant.name
        players.append(player)
    return players


def newcomers(
    specs: Sequence[str], entrants: Sequence[Player], game: Game, home: Path
) -> list[Player]:
    """Return the players of these specs that are not entered yet.

    A run that has moved on since it was entered is named by its step. `champion` is the one
    that the entrants began with.
    """
    known, players = {player.name: player for player in entrants}, []
    earlier = earlier_champion_among(game, entrants)
    for spec in specs:
        is_named = any(part.startswith("name=") for part in split_commas(spec))
        copy = earlier if split_commas(spec)[0] == CHAMPION else None
        for player in load_all(spec, game, home, copy):
            if player.name in known and not is_named and known[player.name].spec != player.spec:
                player.name = player.spec
            same_spec = (entrant for entrant in entrants if entrant.spec == player.spec)
            twins = [e for e in same_spec if e.checksum == player.checksum]
            if any(twin.name == player.name or not is_named for twin in twins):
                log.warning("%s is entered already.", twins[0].name)
            elif player.name in known:
                raise InputError(
                    f"Another player is entered as {player.name!r}. Give this one ,name=SOMETHING."
                )
            else:
                if copy:
                    log.warning("%s is the champion that this tournament began with.", player.name)
                players.append(player)
    return players


def replace_changed(store: Store, players: Sequence[Player], named: Collection[str]) -> None:
    """Delete the games of the `named` players, and of those whose file was fixed after a failure.

    Any other player that has changed is refused if it has games, since two must not share them.
    """
    entrants, failed = store.players(), store.forfeit_causes(PLAYER_ERROR)
    for name in set(named) - {entrant.name for entrant in entrants}:
        raise unknown_name("player to replace", name, [entrant.name for entrant in entrants])
    played = {player for player, _, _ in store.endings()}
    changed = [e for e in entrants if e.checksum != players[e.id].checksum or e.name in named]
    for entrant in changed:
        if entrant.id in played and entrant.id not in failed and entrant.name not in named:
            raise InputError(
                f"In {store.folder}, {entrant.name!r} now has other weights or code. Bring it "
                f"back, or add --replace {shlex.quote(entrant.name)} to play its games again."
            )
    for entrant in changed:
        if entrant.id in played:
            log.warning("%s is replaced, so its games are played again.", entrant.name)
        store.replace_player(entrant.id, players[entrant.id])


def _copy_in(folder: Path, player: Player | Entrant) -> Path:
    """Return where the folder keeps that snapshot. Players that differ only in options share it."""
    head = split_commas(player.spec)[0]
    digest = hashlib.sha256(f"{head} {player.checksum}".encode(errors="replace")).hexdigest()
    return folder / "snapshots" / (digest[:16] + (".onnx" if head.startswith("onnx:") else SUFFIX))
