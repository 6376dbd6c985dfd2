"""The catalogue that the page chooses from: the games, their variants, and their players.

The page names a player only by its id in this list. Each has a fixed search budget, and none
runs a program or a user's code.
"""

import functools
import sqlite3
from pathlib import Path
from typing import NamedTuple

from sparring.envs.compiled.game import CompiledGame
from sparring.envs.registry import GAMES, find_game
from sparring.league.pool.rater import strengths_in
from sparring.league.ratings.scores import readable_score
from sparring.league.store.database import FILE, MAIN, Store
from sparring.play.scenes import RENDERERS, Renderer
from sparring.players.champions import CHAMPION, champion_games, champion_path
from sparring.players.registry import baseline_names
from sparring.players.snapshots.runs import RunIndex, list_runs, snapshot_path
from sparring.players.snapshots.snapshot import Snapshot
from sparring.players.solvers import exact_metric

PERSON = "person"
LEVELS = {"hard": 10_000, "medium": 500, "easy": 1}  # nodes that the champion may search
SIMULATIONS = 100, 1_000


class PlayerEntry(NamedTuple):
    """A player in the page's list."""

    id: str
    """A player's spec, or PERSON."""
    label: str
    group: str
    checksum: str | None = None


class RunEntries(NamedTuple):
    """The snapshots of one run, as entries of the list."""

    latest: Snapshot
    """The run's latest snapshot, without its weights."""
    entries: list[PlayerEntry]


class Catalogue(NamedTuple):
    """The games and players that the page may name."""

    variants: dict[str, CompiledGame]
    """The games, by spec. The page opens each game with its first variant."""
    entries: dict[str, list[PlayerEntry]]
    """The players of each variant, by its spec."""
    notes: list[str]
    """A sentence for each run that is left out, which says why."""

    @classmethod
    def of(cls, home: Path) -> "Catalogue":
        """List the built-in games and players, and the snapshots of the home's runs."""
        runs, notes = [], []
        for name in list_runs(home):
            try:
                runs.append(_read_run(home / name, _mtimes(home / name)))
            except (KeyError, ValueError, OSError, sqlite3.Error):
                notes.append(f"The run {name} cannot be read. `sparring report {name}` says why.")
                continue
            if runs[-1].latest.architecture.is_users or runs[-1].latest.game.name not in GAMES:
                notes.append(f"The run {name} needs code of your own, which this page never runs.")
                del runs[-1]

        specs = (
            spec
            for name in {**RENDERERS, **GAMES}
            for spec in renderer_of(name).variants or (name,)
        )
        standard = {spec: _for_play(find_game(spec)) for spec in specs}
        variants = standard | {(game := _for_play(run.latest.game)).spec: game for run in runs}
        entries = {}
        for spec, game in variants.items():
            trained = (entry for run in runs if run.latest.suits(game) for entry in run.entries)
            entries[spec] = [*_built_in(game, spec in standard), *trained]
        return cls(variants, entries, notes)


def renderer_of(name: str) -> Renderer:
    """Return a game's renderer, or the default one, which draws its tiles."""
    return RENDERERS.get(name) or Renderer(name.capitalize())


def _for_play(game: object) -> CompiledGame:
    """Return the game without options for training, such as shaped rewards or other starts."""
    assert isinstance(game, CompiledGame)
    return type(game).model_validate(game.model_dump(exclude=set(game.incidental)))


def _built_in(game: CompiledGame, is_standard: bool) -> list[PlayerEntry]:
    """Return a game's players that need no run.

    A variant can be of any size, so only the standard ones get MCTS with rollouts.
    """
    entries = [PlayerEntry(PERSON, "A person", "")]
    if game.name in champion_games() and (champion := Snapshot.peek(champion_path(game))).suits(
        game
    ):
        entries.append(PlayerEntry(CHAMPION, "Champion", ""))
        for level, nodes in LEVELS.items() if champion.nodes else ():
            entries.append(PlayerEntry(f"{CHAMPION},nodes={nodes}", f"Champion, {level}", ""))
    names = baseline_names(game)
    names += [f"mcts:{count}" for count in SIMULATIONS if is_standard]
    names += ["table"] if exact_metric(game) else []
    return entries + [PlayerEntry(name, name, "Baselines") for name in names]


def _mtimes(folder: Path) -> tuple[int, ...]:
    return tuple(path.stat().st_mtime_ns for path in (folder / FILE, folder / "index.json"))


@functools.lru_cache(maxsize=1_024)
def _read_run(folder: Path, mtimes: tuple[int, ...]) -> RunEntries:
    """List a run's snapshots with their ratings.

    Fitting the ratings takes a while, so the result is cached until the `mtimes` change.
    """
    index, entries = RunIndex.read(folder), []
    latest = Snapshot.peek(snapshot_path(folder, index.latest))
    with Store(folder) as store:
        strengths, entrants = strengths_in(store), store.snapshots()
    for step in sorted(entrants.keys() & index.steps, reverse=True):
        entrant, name = entrants[step], f"{folder.name}@{step}"
        if (strength := strengths.get(entrant.id)) is None:
            rating = "unrated"
        elif latest.game.seats == 2:
            rating = f"Elo {round(strength.value)}"
        else:
            rating = f"mean score {readable_score(strength.value)}"
        labels = [
            rating,
            *["best"] * (step == index.best),
            *[entrant.role] * (entrant.role != MAIN),
        ]
        entries.append(
            PlayerEntry(
                name, f"{name} ({', '.join(map(str, labels))})", folder.name, entrant.checksum
            )
        )
    return RunEntries(latest, entries)
