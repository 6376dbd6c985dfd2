"""The catalogue that the page chooses from: the games, their variants, and their players.

The page names a player only by its id in this list. Each has a fixed search budget, and none
runs a program. The only code of a user's that runs is that of the game on the command line.
"""

import functools
import shlex
import sqlite3
from pathlib import Path
from typing import Any, NamedTuple

from sparring.envs.compiled.game import CompiledGame
from sparring.envs.display import display_of, may_hide_information
from sparring.envs.game import Game
from sparring.envs.registry import GAMES, find_game
from sparring.league.pool.rater import strengths_in
from sparring.league.ratings.scores import readable_score
from sparring.league.store.database import FILE, MAIN, Store
from sparring.play.scenes import RENDERERS
from sparring.players.champions import CHAMPION, champion_games, champion_path
from sparring.players.registry import baseline_names
from sparring.players.search import why_no_guided_search
from sparring.players.snapshots.runs import RunIndex, list_runs, snapshot_path
from sparring.players.snapshots.snapshot import Kind, Snapshot
from sparring.players.solvers import exact_metric, move_grader

PERSON = "person"
LEVELS = {"strong": 10_000, "medium": 500, "easy": 1}  # nodes that the champion may search
SIMULATIONS, SIMULATIONS_ON_CLONES = (100, 1_000), (100,)
GUIDED_SIMULATIONS, GUIDED_SIMULATIONS_ON_CLONES = 600, 100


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
    best: int | None


class Catalogue(NamedTuple):
    """The games and players that the page may name."""

    variants: dict[str, Game]
    """The games, by spec. The page opens each game with its first variant."""
    entries: dict[str, list[PlayerEntry]]
    """The players of each variant, by its spec."""
    notes: list[str]
    """Sentences on the named game, and one for each run that is left out, which says why."""

    @classmethod
    def of(cls, home: Path, named: Game | None = None) -> "Catalogue":
        """List the `named` game, the built-in ones, their players, and the home's snapshots."""
        runs, notes = {}, _notes_on(named) if named else []
        for name in list_runs(home):
            try:
                run = _read_run(home / name, _mtimes(home / name))
            except (KeyError, ValueError, OSError, sqlite3.Error):
                notes.append(f"The run {name} cannot be read. `sparring report {name}` says why.")
                continue
            game = run.latest.game
            if run.latest.architecture.is_users:
                notes.append(f"The run {name} has a network of your own, which is never run here.")
            elif game.name in GAMES or (named and run.latest.suits(named)):
                runs[name] = run
                if named and game.name not in GAMES and named.rules_differ(game):
                    notes.append(f"The run {name} learned the game before its rules were changed.")
            else:
                command = shlex.join(["sparring", "play", game.spec])
                notes.append(f"The run {name} is of another game. To play that: {command}")

        specs = [spec for name, each in RENDERERS.items() for spec in each.variants or [name]]
        specs += [name for name in GAMES if name not in RENDERERS]
        standard = {named.spec: named} if named else {}
        standard |= {spec: _for_play(find_game(spec)) for spec in specs}
        learned = (_for_play(r.latest.game) for r in runs.values() if r.latest.game.name in GAMES)
        variants, entries = standard | {game.spec: game for game in learned}, {}
        for spec, game in variants.items():
            entries[spec] = _built_in(game, spec in standard)
            for name, run in runs.items():
                if run.latest.suits(game):
                    entries[spec] += [*_with_search(name, run, game), *run.entries]
        return cls(variants, entries, notes)

    def as_json(self) -> dict[str, Any]:
        """Return the games, each with its variants and their players, and the notes."""
        games: dict[str, dict[str, Any]] = {}
        for spec, game in self.variants.items():
            listed = games.setdefault(game.name, {**_about(game), "variants": []})
            labels = RENDERERS[game.name].variants if game.name in RENDERERS else {}
            label = labels.get(spec) or spec.partition(":")[2] or "The usual ones"
            players = [entry._asdict() for entry in self.entries[spec]]
            listed["variants"].append({"spec": spec, "label": label, "players": players})
        return {"games": list(games.values()), "notes": self.notes}


@functools.lru_cache(maxsize=32)
def _about(game: Game) -> dict[str, Any]:
    """Return what the page must know of a game, whichever its variant."""
    kind = "score" if not game.has_opponents else "win_loss" if game.is_win_loss else "returns"
    about = {"name": game.name, "outcome": kind}
    if renderer := RENDERERS.get(game.name):
        return about | {"title": renderer.title, "script": renderer.script, "seats": renderer.seats}
    return about | {
        "title": game.name.rpartition(":")[2].rpartition("/")[2],
        "script": "any",
        "seats": display_of(game, 0).seat_names,
        "has_hint": not may_hide_information(game) and bool(move_grader(game)),
    }


def _notes_on(game: Game) -> list[str]:
    if game.hidden_information is not None or game.seats == 1:
        return game.notes
    is_compiled = isinstance(game, CompiledGame)
    setting = "hidden_information in its class" if is_compiled else "the option sparring_hidden"
    shown = "only what it observes" if may_hide_information(game) else "the whole position"
    return [
        *game.notes,
        f"{game.name} does not say whether it has hidden information. After a trial, a seat is "
        f"shown {shown}. To decide that yourself, set {setting}.",
    ]


def _for_play(game: object) -> CompiledGame:
    """Return the game without options for training, such as shaped rewards or other starts."""
    assert isinstance(game, CompiledGame)
    return type(game).model_validate(game.model_dump(exclude=set(game.incidental)))


def _built_in(game: Game, is_standard: bool) -> list[PlayerEntry]:
    """Return a game's players that need no run.

    A variant can be of any size, so only the standard and the named ones get MCTS with rollouts.
    """
    entries = [PlayerEntry(PERSON, "A person", "")]
    champion = game.name in champion_games() and Snapshot.peek(champion_path(game))
    if champion and champion.suits(game):
        levels = LEVELS if champion.nodes else {}
        entries.append(PlayerEntry(CHAMPION, "Champion" + ", full strength" * bool(levels), ""))
        for level, nodes in levels.items():
            entries.append(PlayerEntry(f"{CHAMPION},nodes={nodes}", f"Champion, {level}", ""))
    names = baseline_names(game)
    if is_standard and _may_search(game):
        counts = SIMULATIONS if isinstance(game, CompiledGame) else SIMULATIONS_ON_CLONES
        names += [f"mcts:{count}" for count in counts]
    names += ["table"] if exact_metric(game) else []
    return entries + [PlayerEntry(name, name, "Baselines") for name in names]


def _with_search(name: str, run: RunEntries, game: Game) -> list[PlayerEntry]:
    """Return a run's best snapshot with a search, for a game that has no champion."""
    best = next((entry for entry in run.entries if entry.id == f"{name}@{run.best}"), None)
    has_values = run.latest.kind in (Kind.POLICY, Kind.Q_VALUES) and run.latest.discount is not None
    if game.name in GAMES or not (best and has_values and _may_search(game, guided=True)):
        return []
    count = GUIDED_SIMULATIONS if isinstance(game, CompiledGame) else GUIDED_SIMULATIONS_ON_CLONES
    return [best._replace(id=f"{best.id},sims={count}", label=f"With search: {best.id}")]


@functools.lru_cache(maxsize=32)
def _may_search(game: Game, guided: bool = False) -> bool:
    """Return whether a search can play the game, and would see nothing that its seat cannot."""
    if game.hidden_information is None and may_hide_information(game):
        return False
    return not (why_no_guided_search(game) if guided else game.why_unsearchable())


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
        (unit, strengths), entrants = strengths_in(store), store.snapshots()
    for step in sorted(entrants.keys() & index.steps, reverse=True):
        entrant, name = entrants[step], f"{folder.name}@{step}"
        if (strength := strengths.get(entrant.id)) is None:
            rating = "Unrated"
        else:
            rating = f"{unit} {(round if unit == 'Elo' else readable_score)(strength.value)}"
        labels = [
            rating,
            *["best"] * (step == index.best),
            *[entrant.role] * (entrant.role != MAIN),
        ]
        label = f"{', '.join(map(str, labels))}: {name}"  # a long name is cut off at its end
        entries.append(PlayerEntry(name, label, folder.name, entrant.checksum))
    return RunEntries(latest, entries, index.best)
