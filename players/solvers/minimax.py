"""The minimax solution of a compiled game of turns without chance or hidden information."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtri

from sparring.core.arrays import Bools, Floats, Ints, chunk_slices
from sparring.core.errors import InputError
from sparring.core.seeds import derive
from sparring.envs.compiled.game import CompiledBatch, CompiledGame, initial_states
from sparring.envs.game import Game
from sparring.envs.state import MOVERS, RNG_STATE
from sparring.envs.symmetries import Symmetries
from sparring.envs.utility import Utility
from sparring.envs.wrappers.batch import STEP_LIMIT
from sparring.players.player import Player, Turns, normalised
from sparring.players.solvers import transpositions
from sparring.players.solvers.solution import (
    OPTIMAL_MOVE_RATE,
    SAME_POLICY,
    Estimate,
    MoveGrader,
)
from sparring.players.solvers.transpositions import DECIMALS, Stack, Status, Table, Workspace

MAX_POSITIONS = 20_000_000
MAX_SAMPLE, SAMPLE_NUMBERS = 60_000, 2**24  # positions at a time, and the numbers in all of them
TRIAL_STARTS, TRIAL_STEPS = 256, 200
MIN_TRIAL_GAMES, POSITIONS_PER_TRIAL_GAME = 500, 200
GRADING_SEED = 0
RESAMPLED = slice(None, None, 8)  # the positions that show how much a player's moves vary

REFUSALS = {
    Status.DRAWS_AT_RANDOM: "has no table, since its rules draw random numbers",
    Status.ENDLESS: f"has no table, since a line of play does not end in {STEP_LIMIT:,} steps",
    Status.LOOK_ALIKE: "may have hidden information, since two positions have one observation. "
    "If it has none, set hidden_information = False in its class",
}
WITHOUT_SYMMETRIES = "The table does without the game's symmetries, since {}."


class MinimaxSolution(MoveGrader):
    """The value of every position, or of every class of them under the game's symmetries."""

    game: CompiledGame
    metric = OPTIMAL_MOVE_RATE

    def __init__(self, game: CompiledGame, limit: int = MAX_POSITIONS) -> None:
        """Solve the game, or raise `InputError`, as for one with more positions than `limit`."""
        super().__init__(game)
        self._rules, self._limit = game.logic, limit
        self._start = initial_states(game, np.zeros(1, np.int64))[0]
        status = self._solve(game.symmetries) if game.symmetries else None
        if status == Status.SOLVED and not self._is_consistent():
            self.notes, status = [WITHOUT_SYMMETRIES.format("one changes a value")], None
        elif status == Status.LOOK_ALIKE and game.hidden_information is False:
            reason = "two positions have one observation"
            self.notes, status = [WITHOUT_SYMMETRIES.format(reason)], None
        if status is None:  # keys from observations show up what a game may be hiding
            status = self._solve(_identity(game) if game.hidden_information is None else None)
        if status != Status.SOLVED:
            raise InputError(f"{game.spec} {REFUSALS[status]}.")
        self.states = int(self._table.size[0])
        self.value = float(self._table.entries[0]["value"].round(DECIMALS)) + 0.0

    @classmethod
    def why_unsolvable(cls, game: Game) -> str | None:
        assert isinstance(game, CompiledGame)
        if game.hidden_information:
            return "has no table, since it has hidden information"
        if game.simultaneous:
            return "has no table, since its seats move at once"
        if game.has_opponents and (game.seats > 2 or game.utility == Utility.GENERAL_SUM):
            return "has no table, since only a zero-sum game for two or a team's has one value"
        starts = np.delete(initial_states(game, np.arange(TRIAL_STARTS)), RNG_STATE, axis=1)
        if game.chance or (starts != starts[0]).any():
            return "has no table, since it has chance"
        return None

    @classmethod
    def compile(cls) -> None:
        from sparring.envs.games.forest.game import Forest

        MinimaxSolution(Forest())

    def __reduce__(self) -> tuple[Any, ...]:
        from sparring.players.solvers import solve

        return solve, (self.game,)  # each process solves it once, in place of being sent the table

    def look_up(self, states: Ints) -> tuple[Floats, Ints]:
        """Return each move's value for its mover, or -inf, and the steps that perfect play adds."""
        if not (found := self._look_up(states)):
            raise InputError(
                f"The table of {self.game.spec} does not fit a position that came up. Check its "
                "symmetries, and that its rules read nothing but the state."
            )
        return found

    def results(self, states: Ints) -> Floats:
        return self.look_up(states)[0]

    def policy(self, turns: Turns) -> Floats:
        """Choose evenly among the best moves, of which a win is quickest and a loss slowest."""
        q_values, lengths = self.look_up(turns.states)
        haste = np.where(_are_highest(q_values), -np.sign(q_values) * lengths, -np.inf)
        return normalised(_are_highest(haste))

    def state_values(self, turns: Turns) -> Floats:
        best: Floats = self.results(turns.states).max(axis=1)
        return best

    def grade(self, player: Player) -> float:
        if not len(indices := self._decisive_entries):
            return self.metric.perfect
        parts = chunk_slices(len(indices), self._sample_size)
        graded = (self._graded(indices[p]) for p in parts) if parts[1:] else [self.decisive]
        total = sum((player.policy(turns) * optimal).sum(axis=1).sum() for turns, optimal in graded)
        return float(total / len(indices))

    def estimate(self, player: Player) -> Estimate:
        """Return the mean of one sample for each position. A second sample gives its variance."""
        if not len(self._decisive_entries):
            return Estimate(self.metric.perfect)
        turns, keeps_value = self.decisive
        policy, subset = player.policy(turns), turns[RESAMPLED]
        rate = float((policy * keeps_value).sum(axis=1).mean())
        if len(turns) < len(self._decisive_entries):  # the positions are themselves a sample
            variance = rate * (1 - rate) + 1 / len(turns)
        else:
            seeds = derive(subset.game_seeds, 1)
            changes = player.policy(Turns.of(subset.batch, subset.rows, subset.seats, seeds))
            if np.allclose(changes := changes - policy[RESAMPLED], 0, atol=SAME_POLICY):
                return Estimate(rate)
            squares = (changes * keeps_value[RESAMPLED]).sum(axis=1) ** 2
            variance = (squares.sum() + 1) / (2 * len(subset))  # one more, for a change not seen
        margin = float(ndtri(0.975) * np.sqrt(variance / len(turns)))
        return Estimate(rate, (max(rate - margin, 0.0), min(rate + margin, 1.0)))

    @functools.cached_property
    def decisive(self) -> tuple[Turns, Bools]:
        """A position of each class that allows a mistake, or of a sample, and its optimal moves."""
        indices, rng = self._decisive_entries, np.random.default_rng(GRADING_SEED)
        if len(indices) > self._sample_size:
            indices = rng.choice(indices, self._sample_size, replace=False)
        return self._graded(indices)

    def positions(self, indices: Ints) -> Ints:
        """Return a position of each of these entries' classes, under a seeded symmetry.

        Those that are found first all crowd into one corner, which would flatter a player that
        knows only that corner.
        """
        images = np.ascontiguousarray((self._symmetries or _identity(self.game)).actions, np.int64)
        work = Workspace.of(self.game, self._symmetries)
        return transpositions.rebuild(self._rules, work, self._table, self._start, indices, images)

    @functools.cached_property
    def _decisive_entries(self) -> Ints:
        return np.flatnonzero(self._table.entries[: self.states]["is_decisive"])

    @property
    def _sample_size(self) -> int:
        numbers = self.game.observation_space.low.size + self.game.action_count + len(self._start)
        return min(MAX_SAMPLE, SAMPLE_NUMBERS // numbers)

    def _graded(self, indices: Ints) -> tuple[Turns, Bools]:
        batch = CompiledBatch(self.game, self.positions(indices))
        rows, seats = batch.pending_decisions()
        turns = Turns.of(batch, rows, seats, derive(GRADING_SEED, rows))
        return turns, _are_highest(self.results(batch.states))

    def _look_up(self, states: Ints) -> tuple[Floats, Ints] | None:
        shape, work = (len(states), self.game.action_count), self._workspace
        q_values, lengths = np.full(shape, -np.inf), np.zeros(shape, np.int64)
        arrays = np.ascontiguousarray(states), self._start.copy(), q_values, lengths
        is_found = transpositions.look_up(self._rules, work, self._table, *arrays)
        return (q_values.round(DECIMALS) + 0.0, lengths) if is_found else None

    def _solve(self, symmetries: Symmetries | None) -> Status:
        self._symmetries, self._workspace = symmetries, Workspace.of(self.game, symmetries)
        self._table, stack = Table.empty(self._limit), Stack.at(self._start)
        while True:
            status = transpositions.explore(self._rules, self._workspace, self._table, stack)
            if status != Status.FULL:
                return status
            if self._table.size[0] == self._limit:
                raise self._too_large(f"the search stopped when it reached {self._limit:,}")
            if len(self._table.slots) == transpositions.FIRST_SLOTS:  # a small game is spared this
                self._check_size()
            self._table = self._table.grown()

    def _check_size(self) -> None:
        """Refuse a game whose random games meet so seldom that it must be too large.

        If two of them are in the same position after some step with probability p, at least 1 / p
        positions lie at that step, as in the birthday problem. So p is bounded from above.
        """
        work, reached, at_least = Workspace.of(self.game, self.game.symmetries), 0, 0.0
        for _, keys in self._random_games(work, int(4 * self._limit**0.5)):
            counts = np.unique_counts(keys).counts
            meetings, pairs = (counts * (counts - 1) // 2).sum(), len(keys) * (len(keys) - 1) // 2
            reached += len(counts)
            at_least += pairs / (meetings + 4 * meetings**0.5 + 10)
            if at_least > self._limit:
                raise self._too_large(
                    f"random games reached {reached:,}, and met too seldom for it to fit"
                )

    def _too_large(self, evidence: str) -> InputError:
        return InputError(
            f"{self.game.spec} has more than the {self._limit:,} positions that a table may have: "
            f"{evidence}."
        )

    def _is_consistent(self) -> bool:
        """Return whether the Bellman equation holds in random games, which face every way."""
        count = max(MIN_TRIAL_GAMES, int(self._table.size[0]) // POSITIONS_PER_TRIAL_GAME)
        games = self._random_games(self._workspace, min(count, self._sample_size))
        return all(self._look_up(states) for states, _ in games)

    def _random_games(self, work: Workspace, games: int) -> Iterator[tuple[Ints, Ints]]:
        """Yield the states and the keys that random games have reached, after each step."""
        states = np.tile(self._start, (games, 1))
        for step in range(TRIAL_STEPS):
            if not len(states := states[states[:, MOVERS] != 0]):
                return
            keys, seeds = np.empty(len(states), np.int64), derive(step, np.arange(len(states)))
            transpositions.step_at_random(self._rules, work, states, seeds, keys)
            yield states, keys


def _identity(game: CompiledGame) -> Symmetries:
    sizes = game.observation_space.low.size, game.action_count
    return Symmetries(*(np.arange(size)[None] for size in sizes))


def _are_highest(values: Floats) -> Bools:
    highest: Bools = values == values.max(axis=1, keepdims=True)
    return highest
