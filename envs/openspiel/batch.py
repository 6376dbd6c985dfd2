"""A batch of an OpenSpiel game, which steps one `pyspiel` state after another."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pyspiel

from sparring.core.arrays import Array, Floats, Ints
from sparring.envs.batch_kernels import actions_are_legal, scatter_legal
from sparring.envs.cloneable import CloneableBatch
from sparring.envs.openspiel.game import SpielGame
from sparring.envs.openspiel.rules import SpielRules, State, apply, resolve_chance
from sparring.envs.openspiel.simulator import SpielSimulator, cause_of
from sparring.envs.state import ENDING, HEADER, MOVERS, RNG_STATE, STEPS

DRAWS = HEADER  # the number of chance's moves so far
STATE_SIZE = DRAWS + 1
TERMINATED = 1


class SpielBatch(CloneableBatch):
    """Games that are `pyspiel` states. One in which OpenSpiel raises is abandoned."""

    game: SpielGame

    def __init__(self, game: SpielGame, size: int, state_size: int = STATE_SIZE) -> None:
        """Make room for so many games, which `reset` starts."""
        super().__init__(game, np.zeros((size, state_size), np.int64))
        self._rules, self._returns = SpielRules(game), np.zeros((size, game.seats))
        self._spiel_states: list[State] = [None] * size

    @classmethod
    def of(cls, game: SpielGame, states: Sequence[State]) -> Self:
        """Return a batch of these states, none of which may be a chance node."""
        batch = cls(game, len(states))
        batch._spiel_states = list(states)
        batch._sync(np.arange(len(states)))
        return batch

    @property
    def returns(self) -> Floats:
        return self._returns

    def spiel_states(self, rows: Ints) -> list[State]:
        """Return the `pyspiel` states of these games, which the caller must not change."""
        return [self._spiel_states[row] for row in rows.tolist()]

    def action_name(self, row: int, seat: int, action: int) -> str:
        return str(self.spiel_states(np.array([row]))[0].action_to_string(seat, action))

    def text(self, row: int) -> str:
        return str(self.spiel_states(np.array([row]))[0])

    def simulator(self) -> SpielSimulator:
        return SpielSimulator(self._rules, self.spiel_states)

    def untruncated(self, rows: Ints) -> Self:
        raise AssertionError("OpenSpiel truncates no game.")

    def reset(self, rows: Ints, seeds: Ints) -> None:
        self.states[rows] = 0
        self.states[rows, RNG_STATE], self.states[rows, ENDING] = seeds, TERMINATED
        for row in rows.tolist() if self.failures else ():
            self.failures.pop(row, None)
        self._start(rows)

    def _start(self, rows: Ints) -> None:
        states = [self._rules.spiel.new_initial_state() for _ in range(len(rows))]
        seeds = self.states[rows, RNG_STATE].tolist()
        self.states[rows, DRAWS] = list(map(resolve_chance, states, seeds))
        for row, state in zip(rows.tolist(), states, strict=True):
            self._spiel_states[row] = state
        self._sync(rows)

    def _apply_actions(self, actions: Ints, rewards: Floats) -> None:
        if not actions_are_legal(actions, self.legal, self.legal_counts):  # C++ may not check
            raise ValueError("An action is masked, and OpenSpiel takes only legal ones.")
        super()._apply_actions(actions, rewards)

    def _step_rows(self, rows: Ints, actions: Ints, rewards: Floats) -> None:
        seeds, draws = self.states[rows][:, [RNG_STATE, DRAWS]].T.tolist()
        causes, has_chance = {}, self.game.has_chance
        for index, (state, joint_action) in enumerate(
            zip(self.spiel_states(rows), actions[rows].tolist(), strict=True)
        ):
            try:
                apply(state, joint_action)
                if has_chance:
                    draws[index] = resolve_chance(state, seeds[index], draws[index])
            except pyspiel.SpielError as error:
                causes[int(rows[index])] = cause_of(self.game, error)
        self.states[rows, DRAWS] = draws
        self.states[rows, STEPS] += 1
        if causes:
            self.abandon(causes)
            rows = np.setdiff1d(rows, list(causes))
        rewards[rows] -= self._returns[rows]
        self._sync(rows)
        rewards[rows] += self._returns[rows]

    def _write_observations(self, rows: Ints, seats: Ints, observations: Array) -> None:
        observations[:] = self._rules.observe(self.spiel_states(rows), seats)

    def _sync(self, rows: Ints) -> None:
        """Copy who must act, their legal actions and the returns from the states to the arrays."""
        movers, returns, counts, legal = self._rules.describe(self.spiel_states(rows))
        self.states[rows, MOVERS], self._returns[rows] = movers, returns
        self.legal_counts[rows] = counts
        scatter_legal(legal, self.legal_counts, rows, self.legal)
