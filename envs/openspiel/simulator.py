"""Searching an OpenSpiel game. What a seat cannot see is redrawn for every simulation."""

import random
from collections.abc import Callable, Sequence

import numpy as np
import pyspiel

from sparring.core.arrays import Array, Ints
from sparring.envs.cloneable import FAILED, Positions, Simulator
from sparring.envs.openspiel.game import SpielGame
from sparring.envs.openspiel.rules import (
    SpielRules,
    State,
    apply,
    legal_or_raise,
    play_on,
    resolve_chance,
)


class SpielSimulator(Simulator):
    """A simulator whose positions are `pyspiel` states, or None where OpenSpiel has raised."""

    def __init__(self, rules: SpielRules, states_of: Callable[[Ints], list[State]]) -> None:
        super().__init__()
        self._rules, self._game, self._states_of = rules, rules.game, states_of
        self.deterministic = not (self._game.has_chance or self._game.is_hidden)

    def roots(self, rows: Ints, seats: Ints, seeds: Ints) -> list[State]:
        states = self._states_of(rows)
        if not self._game.is_hidden:
            return [state.clone() for state in states]
        samplers = (random.Random(seed).random for seed in seeds.tolist())
        resample = pyspiel.State.resample_from_infostate
        triples = zip(states, seats.tolist(), samplers, strict=True)
        return [self._try(resample, *triple) for triple in triples]

    def children(self, positions: Sequence[State], actions: Ints, seeds: Ints) -> list[State]:
        if self.deterministic and not (self._game.at_once or self.failures):
            try:  # the entries of the seats that do not act are 0
                return list(map(pyspiel.State.child, positions, actions.sum(axis=1).tolist()))
            except pyspiel.SpielError:
                pass  # one at a time, to find which
        triples = zip(positions, actions.tolist(), seeds.tolist(), strict=True)
        return [self._try(self._child, *triple) for triple in triples]

    def describe(self, positions: Sequence[State]) -> Positions:
        if not self.failures:
            return self._rules.describe(positions)
        sound = np.flatnonzero([state is not None for state in positions])
        part = self._rules.describe([positions[index] for index in sound.tolist()])
        shape = len(positions), self._game.seats
        movers, returns, counts = np.full(shape[0], FAILED), np.zeros(shape), np.zeros(shape, int)
        movers[sound], returns[sound], counts[sound] = part[:3]
        return Positions(movers, returns, counts, part.legal)

    def observe(self, positions: Sequence[State], seats: Ints) -> Array:
        return self._rules.observe(positions, seats)

    def roll_out(self, position: State, seed: int) -> Sequence[float] | None:
        returns: Sequence[float] | None = self._try(play_on, position.clone(), seed)
        return returns

    def _child(self, state: State, joint_action: Sequence[int], seed: int) -> State:
        child = state.clone() if self.deterministic else state
        apply(child, joint_action)
        resolve_chance(child, seed)
        if self._game.is_hidden and not child.is_terminal():
            legal_or_raise(child)
        return child

    def _try(self, function: Callable[..., State], *arguments: object) -> State:
        try:
            return function(*arguments)
        except pyspiel.SpielError as error:
            self.failures.append(cause_of(self._game, error))
            return None


def cause_of(game: SpielGame, error: Exception) -> str:
    """Return a sentence that says what OpenSpiel has raised."""
    return f"{game.name} raised SpielError: {' '.join(str(error).split())[:200].rstrip('.')}."
