"""The batch of a compiled game. Illegal actions and finished games are handled here, for all."""

from typing import TYPE_CHECKING, Self

import numpy as np

from sparring.envs.arrays import Array, Bytes, Floats, Ints
from sparring.envs.batch import Batch
from sparring.envs.compiled import allocating, compiled
from sparring.envs.rules import Rules, play
from sparring.envs.seeds import below, mix
from sparring.envs.state import (
    CHANCE,
    MOVERS,
    NOBODY,
    STEPS,
    TRUNCATED,
    copy_state,
    must_act,
)

if TYPE_CHECKING:
    from sparring.envs.compiled_game import CompiledGame


class CompiledBatch(Batch):
    game: "CompiledGame"

    def __init__(self, game: "CompiledGame", states: Ints) -> None:
        """Carry on from `states`, (n, state size), which must come from this game's rules."""
        super().__init__(game, states)
        self._rules = game.logic
        _list_all(self._rules, self.states, self.legal, self.legal_counts)

    def __reduce__(self) -> tuple[type[Self], tuple["CompiledGame", Ints]]:
        return type(self), (self.game, self.states)

    def uncut(self, rows: Ints) -> "CompiledBatch":
        states = self.states[rows]
        states[:, MOVERS], states[:, TRUNCATED] = self.states[rows, TRUNCATED], 0
        return CompiledBatch(self.game, states)

    def reset(self, rows: Ints, seeds: Ints) -> None:
        self.states[rows] = dealt(self.game, seeds)
        _list_rows(self._rules, self.states, rows, self.legal, self.legal_counts)

    def wander(self, rows: Ints, steps: Ints, seeds: Ints) -> None:
        """Make so many random moves in each of those games, but not one that would end it."""
        for_legal = np.empty(self.game.most_legal, np.int64)
        _wander(self._rules, self.states, rows, steps, seeds, for_legal, self.game.seats)
        _list_rows(self._rules, self.states, rows, self.legal, self.legal_counts)

    def _advance(self, actions: Ints, rewards: Floats) -> None:
        _step(self._rules, self.states, actions, rewards, self.legal, self.legal_counts)

    def _show(self, rows: Ints, seats: Ints, observations: Array) -> None:
        raw = observations.reshape(len(rows), -1).view(np.uint8)
        _observe(self._rules, self.states, rows, seats, raw)


def dealt(game: "CompiledGame", seeds: Ints) -> Ints:
    """The first state of a game for each seed."""
    return _deal(game.logic, np.atleast_2d(game.start(seeds)), seeds)


@allocating
def _deal(rules: Rules, starts: Ints, seeds: Ints) -> Ints:
    states = np.empty((len(seeds), starts.shape[1]), np.int64)
    for row in range(len(seeds)):
        copy_state(starts[min(row, len(starts) - 1)], states[row])
        states[row, CHANCE] = mix(seeds[row], 0)
        rules.deal(states[row])
    return states


@compiled
def _list_legal(rules: Rules, state: Ints, legal: Ints, counts: Ints) -> None:
    for seat in range(len(counts)):
        counts[seat] = rules.legal(state, seat, legal[seat]) if must_act(state, seat) else 0


@compiled
def _list_all(rules: Rules, states: Ints, legal: Ints, counts: Ints) -> None:
    for row in range(len(states)):
        _list_legal(rules, states[row], legal[row], counts[row])


@compiled
def _list_rows(rules: Rules, states: Ints, rows: Ints, legal: Ints, counts: Ints) -> None:
    for row in rows:
        _list_legal(rules, states[row], legal[row], counts[row])


@compiled
def _step(
    rules: Rules, states: Ints, actions: Ints, rewards: Floats, legal: Ints, counts: Ints
) -> None:
    for row in range(len(states)):
        state = states[row]
        if state[MOVERS] == NOBODY:
            continue
        offenders = state[MOVERS]
        for seat in range(actions.shape[1]):
            for place in range(counts[row, seat]):
                offenders &= ~((legal[row, seat, place] == actions[row, seat]) << seat)
        if offenders:
            state[STEPS] += 1
            rules.foul(state, offenders, rewards[row])
        else:
            play(rules, state, actions[row], rewards[row])
        _list_legal(rules, state, legal[row], counts[row])


@compiled
def _observe(rules: Rules, states: Ints, rows: Ints, seats: Ints, out: Bytes) -> None:
    for index in range(len(rows)):
        rules.observe(states[rows[index]], seats[index], out[index])


@allocating
def _wander(
    rules: Rules, states: Ints, rows: Ints, steps: Ints, seeds: Ints, legal: Ints, seats: int
) -> None:
    actions, rewards = np.zeros(seats, np.int64), np.zeros(seats)
    for index, row in enumerate(rows):
        for step in range(steps[index] if states[row, MOVERS] else 0):
            state = states[row].copy()
            for seat in range(seats):
                if must_act(state, seat):
                    count = rules.legal(state, seat, legal)
                    actions[seat] = legal[below(mix(seeds[index], 2 * step + seat), count)]
            play(rules, state, actions, rewards)
            if state[MOVERS] != NOBODY:
                states[row] = state
