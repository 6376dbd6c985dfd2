"""The trained players that come with the package: a snapshot for each game, beside this file.

A champion that has been replaced stays, under the last release that had it, as `forest@0.1`.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sparring.core.errors import InputError
from sparring.core.options import split_commas
from sparring.core.storage import checksum
from sparring.envs.game import Game
from sparring.players.snapshots.architecture import Architecture
from sparring.players.snapshots.snapshot import SUFFIX, Snapshot

CHAMPION = "champion"
FOLDER = Path(__file__).parent
MAX_BYTES = 3_000_000
EARLIER_RELEASES = ("0.1",)  # the oldest first


def champion_games() -> list[str]:
    """Return the names of the games that have a champion."""
    return sorted(path.stem for path in FOLDER.glob(f"*{SUFFIX}") if "@" not in path.stem)


def is_champion(head: str) -> bool:
    """Return whether a spec without its options names a champion, of this or another release."""
    return head.partition("@")[0] == CHAMPION


def champion_path(game: Game, head: str = CHAMPION) -> Path:
    """Return the path of the snapshot of the game's `champion`, or `champion@RELEASE`."""
    if game.name not in champion_games():
        raise InputError(f"{game.name} has no champion. Train a player, and name its run.")
    if head == CHAMPION:
        return FOLDER / f"{game.name}{SUFFIX}"
    if (release := head.partition("@")[2]) not in EARLIER_RELEASES:
        known = " or ".join(f"{CHAMPION}@{each}" for each in EARLIER_RELEASES)
        raise InputError(f"There is no {head}. Name {CHAMPION}, or an earlier one: {known}.")
    since = EARLIER_RELEASES[EARLIER_RELEASES.index(release) :]
    replaced = (FOLDER / f"{game.name}@{each}{SUFFIX}" for each in since)
    return next(filter(Path.exists, replaced), champion_path(game))


def champion_checksum(game: Game, head: str = CHAMPION) -> str | None:
    """Return the checksum of a champion's weights, or None if the game has none."""
    if game.name not in champion_games():
        return None
    return checksum(Snapshot.read(champion_path(game, head)).weights)


def earlier_champion(game: Game, wanted: str | None) -> Path | None:
    """Return the path of the earlier champion with that checksum, or with None, of the first.

    The result is None if there is no such champion, or if it is still the present one.
    """
    for head in (f"{CHAMPION}@{release}" for release in EARLIER_RELEASES):
        if (found := champion_checksum(game, head)) and wanted in (None, found):
            path = champion_path(game, head)
            return None if path == champion_path(game) else path
    return None


def earlier_champion_among(game: Game, entrants: Iterable[Any]) -> Path | None:
    """Return the path of the earlier champion, if one is what these know as `champion`."""
    for entrant in entrants:
        if split_commas(entrant.spec)[0] == CHAMPION:
            return earlier_champion(game, entrant.checksum)
    return None


def champion_with(game: Game, network: Architecture) -> str:
    """Return the name of the newest champion with that network, or else of the present one."""
    heads = [CHAMPION, *(f"{CHAMPION}@{release}" for release in reversed(EARLIER_RELEASES))]
    fits = (h for h in heads if Snapshot.read(champion_path(game, h)).architecture == network)
    return next(fits, CHAMPION)
