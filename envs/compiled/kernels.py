"""The Numba kernels of `CompiledBatch`, which run any game's `Rules` over many states.

Illegal actions and finished games are handled here, so that no game's rules have to.
"""

import numpy as np

from sparring.core.arrays import Bytes, Floats, Ints
from sparring.core.jit import allocating, compiled
from sparring.core.seeds import mix, random_int
from sparring.envs.compiled.rules import Rules, play
from sparring.envs.state import MOVERS, NOBODY, RNG_STATE, STEPS, copy_state, must_act


@allocating
def deal(rules: Rules, starts: Ints, seeds: Ints) -> Ints:
    """Return a state for each seed: a copy of its start, or of the only one, after `rules.deal`."""
    states = np.empty((len(seeds), starts.shape[1]), np.int64)
    for row in range(len(seeds)):
        copy_state(starts[min(row, len(starts) - 1)], states[row])
        states[row, RNG_STATE] = mix(seeds[row], 0)
        rules.deal(states[row])
    return states


@compiled
def _update_legal(rules: Rules, state: Ints, legal: Ints, counts: Ints) -> None:
    for seat in range(len(counts)):
        counts[seat] = rules.legal(state, seat, legal[seat]) if must_act(state, seat) else 0


@compiled
def update_all_legal(rules: Rules, states: Ints, legal: Ints, counts: Ints) -> None:
    """Recompute the legal actions of every game."""
    for row in range(len(states)):
        _update_legal(rules, states[row], legal[row], counts[row])


@compiled
def update_legal_rows(rules: Rules, states: Ints, rows: Ints, legal: Ints, counts: Ints) -> None:
    """Recompute the legal actions of the games in `rows`."""
    for row in rows:
        _update_legal(rules, states[row], legal[row], counts[row])


@compiled
def step_all(
    rules: Rules, states: Ints, actions: Ints, rewards: Floats, legal: Ints, counts: Ints
) -> None:
    """Step every unfinished game, calling `rules.foul` where an action is illegal."""
    for row in range(len(states)):
        state = states[row]
        if state[MOVERS] == NOBODY:
            continue
        offenders = state[MOVERS]
        for seat in range(actions.shape[1]):
            for entry in range(counts[row, seat]):
                offenders &= ~((legal[row, seat, entry] == actions[row, seat]) << seat)
        if offenders:
            state[STEPS] += 1
            rules.foul(state, offenders, rewards[row])
        else:
            play(rules, state, actions[row], rewards[row])
        _update_legal(rules, state, legal[row], counts[row])


@compiled
def observe_rows(rules: Rules, states: Ints, rows: Ints, seats: Ints, out: Bytes) -> None:
    """Write each seat's observation into a row of `out`, as raw bytes."""
    for index in range(len(rows)):
        rules.observe(states[rows[index]], seats[index], out[index])


@allocating
def random_walk(
    rules: Rules, states: Ints, rows: Ints, steps: Ints, seeds: Ints, legal: Ints, seats: int
) -> None:
    """Make `steps[i]` random moves in game `rows[i]`. `legal` is scratch space for one list."""
    actions, rewards = np.zeros(seats, np.int64), np.zeros(seats)
    for index, row in enumerate(rows):
        for step in range(steps[index] if states[row, MOVERS] else 0):
            state = states[row].copy()
            for seat in range(seats):
                if must_act(state, seat):
                    count = rules.legal(state, seat, legal)
                    seed = mix(seeds[index], max(seats, 2) * step + seat)
                    actions[seat] = legal[random_int(seed, count)]
            play(rules, state, actions, rewards)
            if state[MOVERS] != NOBODY:
                states[row] = state
