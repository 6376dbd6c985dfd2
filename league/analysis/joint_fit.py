"""A joint Elo fit, which puts several runs on one scale.

Their games are fitted together, with the fixed players that they share counted as one. That alone
ties them loosely, once every snapshot beats those players. So some snapshots also meet across runs.
Runs that are ranked by return have the shared scale of their anchors, and only their latest meet.
"""

import functools
import itertools
import operator
import re
import shlex
from collections.abc import Sequence

import numpy as np

from sparring.core.errors import InputError
from sparring.core.seeds import derive
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.game import Game
from sparring.envs.openspiel.game import SpielGame
from sparring.league.analysis.league_fit import (
    LeagueFit,
    keeps_returns,
    rating_config,
    reference_anchors,
)
from sparring.league.limits import MAX_COMPARED, MAX_RATED, check_count
from sparring.league.matches.blocks import Block, try_block
from sparring.league.matches.repeats import Openings, outcomes_of, rows_of, tally_of
from sparring.league.matches.seating import whole_rounds
from sparring.league.ratings.config import RatingConfig
from sparring.league.ratings.notes import join_names
from sparring.league.ratings.returns import MeanReturns
from sparring.league.ratings.scale import EloFit, Strength
from sparring.league.ratings.scores import interval
from sparring.league.ratings.tally import Tally
from sparring.league.store.database import MAIN, Store
from sparring.players.player import Player
from sparring.players.snapshots.loading import SnapshotOptions, load_file
from sparring.players.snapshots.runs import snapshot_path
from sparring.players.snapshots.snapshot import Snapshot

STAGES = (0.25, 0.5, 0.75, 1.0)  # the fractions of each run at which it plays the others
NEIGHBOURS = 4  # each run plays this many of the runs after it, wrapping around
FINAL_FACTOR = 4  # times the games, between the latest snapshots of two runs
MOST_MEETING = 6  # the best runs by return, whose latest snapshots meet


class ComparedRun:
    """One of the compared runs, with a label for each player that is unique across the runs."""

    def __init__(self, store: Store, name: str, known: dict[str, tuple[str, str | None]]) -> None:
        """Label the players, and add each label's spec and checksum to `known`."""
        self.store, self.name, self.labels = store, name, []
        self.main_ids: dict[int, int] = {}
        """The ids of the main policy's rated snapshots, by step."""
        self.tally, self.scores = store.tally(), store.scores_by_player()
        rated = {player for match in store.matches().values() for player in match}
        for entrant in store.players():
            label = entrant.name if entrant.step is None else f"{name}@{entrant.step}"
            identity = entrant.spec, entrant.checksum
            if known.setdefault(label, identity) != identity:
                known[label := f"{label} in {name}"] = identity
            self.labels.append(label)
            if entrant.step is not None and entrant.role == MAIN and entrant.id in rated:
                self.main_ids[entrant.step] = entrant.id
        if not self.main_ids:
            raise InputError(f"{store.folder} has no rated snapshots: only runs can be compared.")

    @property
    def steps(self) -> int:
        """The step of the latest rated snapshot."""
        return max(self.main_ids)

    @property
    def latest(self) -> str:
        return self.labels[self.main_ids[self.steps]]


class JointFit:
    """The strengths of all the players of several runs, on one scale."""

    def __init__(
        self, stores: Sequence[Store], games: int, game: Game | None, network: str | None
    ) -> None:
        """Play `games` games in each match across runs, and fit all the results together.

        The code of a user's game or network runs only if `game` or `network` is given.
        """
        _check(stores, game)
        self.has_opponents = stores[0].game.has_opponents
        self.why_apart: str | None = None
        """Why the runs could not meet, and what would let them."""
        known: dict[str, tuple[str, str | None]] = {}
        names = [store.folder.name for store in stores]
        self.runs = [
            ComparedRun(store, name if names.count(name) == 1 else str(store.folder), known)
            for store, name in zip(stores, names, strict=True)
        ]
        self._indices = {label: number for number, label in enumerate(known)}
        self.notes: list[str] = []
        self.variants = list({_options(s.game): s.game.spec for s in stores}.values())
        """The specs of the variants in which the runs were rated."""
        if len(self.variants) > 1:
            self.notes.append(
                f"The runs were rated in different variants: {join_names(self.variants)}."
            )
        self.games_across = 0
        self.fit: EloFit | None = None
        """The Elo fit, or None for mean scores and returns, which share a scale already."""
        self.strengths: dict[str, Strength] = {}
        """Each player's Elo, mean return or mean score, by label."""
        self.meetings: dict[tuple[str, str], MeanReturns] = {}
        """The returns of two runs' latest snapshots against each other, by their labels."""
        first = stores[0]
        by_elo = first.game.seats == 2 and first.settings.get("rank_by") == "elo"
        self.by_return = keeps_returns(first) and not by_elo
        game = first.game if isinstance(first.game, CompiledGame | SpielGame) else game
        if self.by_return:
            self._compare_returns(games, game, network)
            return
        if not first.game.has_opponents:
            for run in self.runs:
                repeats, played = run.store.repeats(), ~np.isnan(run.store.scores())
                for player, scores in run.scores.items():
                    strength = interval(scores, repeats[player, played[player]])
                    self.strengths.setdefault(run.labels[player], strength)
            return
        across = self._play_across_runs(games, game, network) if games else []
        self.fit = fit = self._fit_all(across)
        self.strengths = fit.strengths()
        if fit.groups.max():
            self.notes.append("No games join some of these runs, so their ratings do not compare.")

    def _compare_returns(self, games: int, game: Game | None, network: str | None) -> None:
        references = set()
        for run in self.runs:
            means = LeagueFit.of(run.store).mean_returns(len(run.labels))
            self.strengths = {run.labels[n]: mean for n, mean in means.items()} | self.strengths
            references.add(frozenset(run.labels[n] for n in reference_anchors(run.store)))
        if len(references) > 1:
            raise InputError(
                "These runs' returns are against different anchors. Enter them in a tournament."
            )
        stage_players = self._load_stages(game, network) if games else []
        latest = [players[-1] for players in stage_players if players]
        latest.sort(key=lambda player: -self.strengths[player.name].value)
        for number, pair in enumerate(itertools.combinations(latest[:MOST_MEETING], 2)):
            game = pair[0].game
            match = [seat % 2 for seat in range(game.seats)]
            played = whole_rounds(games * (FINAL_FACTOR if len(latest) == 2 else 1), game)
            block = Block(number, 0, played, game.opening_steps)
            if records := try_block(block, *(pair[index] for index in match)).records:
                outcomes = outcomes_of(rows_of(match, records))
                self.meetings[pair[0].name, pair[1].name] = MeanReturns(outcomes, 2)
                self.games_across += len(records)

    def _load_stages(self, game: Game | None, network: str | None) -> list[list[Player]]:
        """Return each run's players for the games across runs, or none if they cannot play."""
        try:
            if game is None:
                spec = shlex.quote(self.runs[0].store.game.spec)
                raise InputError(f"A report runs your game only if you name it: add --game {spec}")
            return [_stage_players(run, game, network) for run in self.runs]
        except InputError as error:
            self.notes.append("The runs did not meet, so only fixed players tie them.")
            self.why_apart = str(error)
            return []

    def _fit_all(self, across: list[Tally]) -> EloFit:
        tallies = [
            run.tally.renumbered(np.array([self._indices[label] for label in run.labels]))
            for run in self.runs
        ]
        merged = functools.reduce(operator.add, tallies + across)
        # Fixed players meet each other in every run, and with one seed in the very same games.
        pairs, once = np.unique(np.sort([merged.a, merged.b], axis=0), axis=1, return_index=True)
        check_count("The number of rated snapshots", len(np.unique(pairs)), 1, MAX_RATED)
        first = self.runs[0]
        labels = {entrant.name: first.labels[entrant.id] for entrant in first.store.players()}
        config = RatingConfig(
            {labels[n]: elo for n, elo in rating_config(first.store).anchors.items()}
        )
        return EloFit.of(list(self._indices), merged[once], config)

    def _play_across_runs(self, games: int, game: Game | None, network: str | None) -> list[Tally]:
        stage_players = self._load_stages(game, network)
        count, matches = len(stage_players), {}
        for one, ahead in itertools.product(range(count), range(1, min(NEIGHBOURS + 1, count))):
            for pair in zip(stage_players[one], stage_players[(one + ahead) % count], strict=False):
                players = sorted(pair, key=lambda player: self._indices[player.name])
                matches[tuple(self._indices[player.name] for player in players)] = players
        tallies, failures, latest = [], list[str](), {run.latest for run in self.runs}
        for match, players in matches.items():
            game = players[0].game
            is_final = count == 2 and {player.name for player in players} == latest
            played = games * (FINAL_FACTOR if is_final else 1)
            block = Block(int(derive(0, *match)[0]), 0, played, game.opening_steps)
            block_result = try_block(block, *players)
            rows = rows_of(match, block_result.records)
            tallies.append(tally_of(rows, Openings(game, game.opening_steps)))
            failures += block_result.failures.values()
            self.games_across += len(rows)
        if repeats := sum(int((t.games - t.without_repeats().games).sum()) for t in tallies):
            self.notes.append(
                f"Of the {self.games_across:,} games across runs, {repeats:,} only repeated "
                "another. Intervals count each game once."
            )
        if failures:
            self.notes.append(
                f"Games across runs that failed and were left out: {len(failures):,}. "
                f"The first cause: {failures[0]}"
            )
        return tallies


def _stage_players(run: ComparedRun, game: Game, network: str | None) -> list[Player]:
    """Load the snapshot nearest to each of STAGES, among those that still have files."""
    paths = {step: snapshot_path(run.store.folder, step) for step in run.main_ids}
    steps, players = np.array([step for step, path in paths.items() if path.exists()]), []
    for stage in STAGES if len(steps) else ():
        step = int(steps[np.abs(steps - stage * steps[-1]).argmin()])
        needed = Snapshot.read(paths[step]).architecture
        if needed.is_users and not network:
            kind = shlex.quote(needed.kind)
            raise InputError(
                f"A report runs your network only if you name it: add --network {kind}"
            )
        options = SnapshotOptions(network=network if needed.is_users else None)
        players.append(load_file(paths[step], game, options))
        players[-1].name = run.labels[run.main_ids[step]]
    return players


def _options(game: Game) -> str:
    """Return the options in the game's spec, without the path of a user's file, which may move."""
    return "".join(re.findall(r"[:,]([\w.]+=.*)", game.spec))


def _check(stores: Sequence[Store], named: Game | None) -> None:
    check_count("The number of runs to compare", len(stores), 2, MAX_COMPARED)
    folders, first = [store.folder.resolve() for store in stores], stores[0]
    for store, folder in zip(stores, folders, strict=True):
        if folders.count(folder) > 1:
            raise InputError(f"{folder} is named twice: keep one.")
        if store.settings.get("exploit"):
            raise InputError(f"{folder.name} is a best response, and has only its own report.")
        if named and (not named.plays_like(store.game) or named.rules_differ(store.game)):
            raise InputError(f"{named.spec} is not the game that {folder.name} was trained on.")
        if not first.game.plays_like(store.game):
            raise InputError(
                f"{first.folder.name} plays {first.game.spec} and {folder.name} plays "
                f"{store.game.spec}. Only runs of one game can be compared."
            )
        if (keeps_returns(store), store.game.has_opponents) != (
            keeps_returns(first),
            first.game.has_opponents,
        ):
            raise InputError(
                f"{first.folder.name} and {folder.name} were not rated alike, by returns or by "
                "wins. Enter them in a tournament."
            )
    for one, other in itertools.combinations(stores, 2):  # an old run may not know its rules
        if one.game.rules_differ(other.game):
            raise InputError(
                f"The rules of {one.game.name} changed between {one.folder.name} and "
                f"{other.folder.name}. Only runs of one game can be compared."
            )
