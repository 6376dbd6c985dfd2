"""Putting several runs on one scale.

Their games are fitted together, with the fixed players that they share counted as one. That alone
ties them loosely, once every snapshot beats those players. So some snapshots also meet across runs.
"""

import functools
import itertools
import operator
from collections.abc import Sequence

import numpy as np

from sparring.envs.compiled_game import CompiledGame
from sparring.envs.errors import InputError
from sparring.envs.game import Game
from sparring.envs.seeds import derive
from sparring.league.findings import method_of
from sparring.league.limits import MAX_COMPARED, MAX_RATED, check_count
from sparring.league.matches import Block, play_block
from sparring.league.ratings.method import Method
from sparring.league.ratings.scale import Scale, Strength
from sparring.league.ratings.scores import interval
from sparring.league.ratings.tally import Tally
from sparring.league.store import MAIN, Store
from sparring.players.player import Player
from sparring.players.runs import snapshot_path
from sparring.players.trained import SnapshotOptions, load_file

STAGES = (0.25, 0.5, 0.75, 1.0)  # the shares of each run at which it meets the others
NEIGHBOURS = 4  # each run meets so many of those after it, round a ring


class Run:
    def __init__(self, store: Store, name: str, known: dict[str, tuple[str, str | None]]) -> None:
        """`known` has the spec and checksum behind each label so far, and gains this run's."""
        self.store, self.name, self.labels = store, name, []
        self.policy: dict[int, int] = {}
        """The ids of the main policy's rated snapshots, by step."""
        self.tally, self.scores = store.tally(), store.scores_by_player()
        rated = {*self.tally.a, *self.tally.b, *self.scores}
        for entrant in store.players():
            label = entrant.name if entrant.step is None else f"{name}@{entrant.step}"
            identity = entrant.spec, entrant.checksum
            if known.setdefault(label, identity) != identity:
                known[label := f"{label} in {name}"] = identity
            self.labels.append(label)
            if entrant.step is not None and entrant.role == MAIN and entrant.id in rated:
                self.policy[entrant.step] = entrant.id
        if not self.policy:
            raise InputError(f"{store.folder} has no rated snapshots: only runs can be compared.")

    @property
    def latest(self) -> str:
        return self.labels[self.policy[max(self.policy)]]


class CommonScale:
    def __init__(
        self, stores: Sequence[Store], games: int, game: Game | None, network: str | None
    ) -> None:
        """`games` is for each match across runs. A user's `game` or `network` runs if given."""
        _check(stores)
        known: dict[str, tuple[str, str | None]] = {}
        names = [store.folder.name for store in stores]
        self.runs = [
            Run(store, name if names.count(name) == 1 else str(store.folder), known)
            for store, name in zip(stores, names, strict=True)
        ]
        self._numbers = {label: number for number, label in enumerate(known)}
        self.notes: list[str] = []
        self.games_across = 0
        self.scale: Scale | None = None
        """None in a single-player game, whose scores are on one scale as they are."""
        self.strengths: dict[str, Strength] = {}
        """By label."""
        if stores[0].game.seats == 1:
            for run in self.runs:
                for player, scores in run.scores.items():
                    self.strengths.setdefault(run.labels[player], interval(scores))
            return
        game = stores[0].game if isinstance(stores[0].game, CompiledGame) else game
        self.scale = scale = self._fit(self._across(games, game, network) if games else [])
        self.strengths = scale.strengths()
        if scale.groups.max():
            self.notes.append("No games join some of these runs, so their ratings do not compare.")

    def _fit(self, across: list[Tally]) -> Scale:
        tallies = []
        for run in self.runs:
            own, numbers = run.tally, np.array([self._numbers[n] for n in run.labels])
            tallies.append(Tally(numbers[own.a], numbers[own.b], own.rounds))
        whole = functools.reduce(operator.add, tallies + across)
        # Fixed players meet each other in every run, and with one seed in the very same games.
        pairs, once = np.unique(np.sort([whole.a, whole.b], axis=0), axis=1, return_index=True)
        check_count("The number of rated snapshots", len(np.unique(pairs)), 1, MAX_RATED)
        first = self.runs[0]
        labels = {entrant.name: first.labels[entrant.id] for entrant in first.store.players()}
        method = Method({labels[n]: elo for n, elo in method_of(first.store).anchors.items()})
        tally = Tally(whole.a[once], whole.b[once], whole.rounds[once])
        return Scale.of(list(self._numbers), tally, method)

    def _across(self, games: int, game: Game | None, network: str | None) -> list[Tally]:
        try:
            if game is None:
                raise InputError("A report does not run the code of a user's game.")
            envoys = [_envoys(run, game, network) for run in self.runs]
        except InputError as obstacle:
            self.notes.append(f"The runs did not meet, so only fixed players tie them. {obstacle}")
            return []
        count, matches = len(envoys), {}
        for one, ahead in itertools.product(range(count), range(1, min(NEIGHBOURS + 1, count))):
            for pair in zip(envoys[one], envoys[(one + ahead) % count], strict=False):
                players = sorted(pair, key=lambda player: self._numbers[player.name])
                matches[tuple(self._numbers[player.name] for player in players)] = players
        tallies = []
        for (a, b), players in matches.items():
            block = Block(int(derive(0, a, b)[0]), 0, games, game.opening_steps)
            rows = [
                (*((b, a) if record.swapped else (a, b)), record.score, record.round)
                for record in play_block(block, *players)
            ]
            tallies.append(Tally.of(*np.array(rows, np.int64).T))
            self.games_across += games
        return tallies


def _envoys(run: Run, game: Game, network: str | None) -> list[Player]:
    """The snapshots nearest to each stage, of those that still have files."""
    paths = {step: snapshot_path(run.store.folder, step) for step in run.policy}
    steps, players = np.array([step for step, path in paths.items() if path.exists()]), []
    for stage in STAGES if len(steps) else ():
        step = int(steps[np.abs(steps - stage * steps[-1]).argmin()])
        players.append(load_file(paths[step], game, SnapshotOptions(network=network)))
        players[-1].name = run.labels[run.policy[step]]
    return players


def _check(stores: Sequence[Store]) -> None:
    check_count("The number of runs to compare", len(stores), 2, MAX_COMPARED)
    folders, first = [store.folder.resolve() for store in stores], stores[0]
    for store, folder in zip(stores, folders, strict=True):
        if folders.count(folder) > 1:
            raise InputError(f"{folder} is named twice: keep one.")
        if not first.game.plays_like(store.game):
            raise InputError(
                f"{first.folder.name} plays {first.game.spec} and {folder.name} plays "
                f"{store.game.spec}. Only runs of one game can be compared."
            )
