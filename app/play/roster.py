"""What the page may choose from: the games, their variants, and the players of each.

The page names a player only by its id in this list. Each has a fixed effort for a move, and none
runs a program or a user's code.
"""

import functools
import sqlite3
from pathlib import Path
from typing import NamedTuple

from sparring.envs.compiled_game import CompiledGame
from sparring.envs.registry import GAMES, find_game
from sparring.league.pool.examiner import strengths_in
from sparring.league.ratings.scores import readable_score
from sparring.league.store import FILE, MAIN, Store
from sparring.play.scenes import STAGES, Stage
from sparring.players.champions import CHAMPION, champion_path, crowned
from sparring.players.registry import baseline_names
from sparring.players.runs import RunIndex, list_runs, snapshot_path
from sparring.players.snapshot import Snapshot
from sparring.players.solved import exact_measure

PERSON = "person"
LEVELS = {"hard": 10_000, "medium": 500, "easy": 1}  # by the nodes that it may search
SIMULATIONS = 100, 1_000


class Entry(NamedTuple):
    id: str
    """A player's spec, or PERSON."""
    label: str
    group: str
    checksum: str | None = None


class Run(NamedTuple):
    latest: Snapshot
    """Without its weights."""
    entries: list[Entry]


class Roster(NamedTuple):
    variants: dict[str, CompiledGame]
    """By spec. A game's first is the one that the page opens with."""
    entries: dict[str, list[Entry]]
    """By the variant's spec."""
    notes: list[str]
    """Why a run is left out."""

    @classmethod
    def of(cls, home: Path) -> "Roster":
        runs, notes = [], []
        for name in list_runs(home):
            try:
                runs.append(_run(home / name, _stamp(home / name)))
            except (KeyError, ValueError, OSError, sqlite3.Error):
                notes.append(f"The run {name} cannot be read. `sparring report {name}` says why.")
                continue
            if runs[-1].latest.architecture.is_users or runs[-1].latest.game.name not in GAMES:
                notes.append(f"The run {name} needs code of your own, which this page never runs.")
                del runs[-1]

        specs = (
            spec for name in {**STAGES, **GAMES} for spec in stage_of(name).variants or (name,)
        )
        usual = {spec: _plain(find_game(spec)) for spec in specs}
        variants = usual | {(game := _plain(run.latest.game)).spec: game for run in runs}
        entries = {}
        for spec, game in variants.items():
            trained = (entry for run in runs if run.latest.suits(game) for entry in run.entries)
            entries[spec] = [*_built_in(game, spec in usual), *trained]
        return cls(variants, entries, notes)


def stage_of(name: str) -> Stage:
    return STAGES.get(name) or Stage(name.capitalize())


def _plain(game: object) -> CompiledGame:
    """Without what only training cares for, such as shaped rewards or other starts."""
    assert isinstance(game, CompiledGame)
    return type(game).model_validate(game.model_dump(exclude=set(game.incidental)))


def _built_in(game: CompiledGame, is_usual: bool) -> list[Entry]:
    """A variant can be of any size, so only the usual ones get a search by rollouts."""
    entries = [Entry(PERSON, "A person", "")]
    if game.name in crowned() and (champion := Snapshot.peek(champion_path(game))).suits(game):
        entries.append(Entry(CHAMPION, "Champion", ""))
        for level, nodes in LEVELS.items() if champion.nodes else ():
            entries.append(Entry(f"{CHAMPION},nodes={nodes}", f"Champion, {level}", ""))
    names = baseline_names(game)
    names += [f"mcts:{count}" for count in SIMULATIONS if is_usual]
    names += ["table"] if exact_measure(game) else []
    return entries + [Entry(name, name, "Baselines") for name in names]


def _stamp(folder: Path) -> tuple[int, ...]:
    return tuple(path.stat().st_mtime_ns for path in (folder / FILE, folder / "index.json"))


@functools.lru_cache(maxsize=1_024)
def _run(folder: Path, stamp: tuple[int, ...]) -> Run:
    """Fitting the ratings takes a while, so it is done again only when the `stamp` has changed."""
    index, entries = RunIndex.read(folder), []
    latest = Snapshot.peek(snapshot_path(folder, index.latest))
    with Store(folder) as store:
        strengths, entrants = strengths_in(store), store.snapshots()
    for step in sorted(entrants.keys() & index.steps, reverse=True):
        entrant, name = entrants[step], f"{folder.name}@{step}"
        if (strength := strengths.get(entrant.id)) is None:
            figure = "unrated"
        elif latest.game.seats == 2:
            figure = f"Elo {round(strength.figure)}"
        else:
            figure = f"mean score {readable_score(strength.figure)}"
        remarks = [
            figure,
            *["best"] * (step == index.best),
            *[entrant.role] * (entrant.role != MAIN),
        ]
        entries.append(
            Entry(name, f"{name} ({', '.join(map(str, remarks))})", folder.name, entrant.checksum)
        )
    return Run(latest, entries)
