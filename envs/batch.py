"""Many games stepped in one call. Illegal actions and finished games are handled here, for all."""

from typing import Self

import numpy as np

from sparring.envs.arrays import Array, Bools, Bytes, Floats, Ints
from sparring.envs.compiled import allocating, compiled
from sparring.envs.game import Game
from sparring.envs.rules import Rules, play
from sparring.envs.seeds import mix
from sparring.envs.state import CHANCE, ENDING, MOVERS, NOBODY, SCORE, STEPS, TRUNCATED, must_act


class Batch:
    """`n` games of one variant, side by side. A finished game stays as it is until it is reset."""

    def __init__(self, game: Game, states: Ints) -> None:
        """Carry on from `states`, (n, state size), which must come from this game's rules."""
        self.game = game
        self.states = np.array(states, np.int64, order="C")
        self.legal = np.zeros((len(self), game.seats, game.most_legal), np.int64)
        """Each seat's legal actions, in the first `legal_counts` places."""
        self.legal_counts = np.zeros((len(self), game.seats), np.int64)
        """0 for a seat that is not to act."""
        self._rules = game.logic
        self._action_count = game.action_count
        space = game.observation_space
        self._observation_shape, self._observation_type = space.shape, space.dtype
        _list_all(self._rules, self.states, self.legal, self.legal_counts)

    @classmethod
    def new(cls, game: Game, seeds: Ints) -> Self:
        """One new game for each seed."""
        return cls(game, _dealt(game, seeds))

    def __len__(self) -> int:
        return len(self.states)

    def __reduce__(self) -> tuple[type[Self], tuple[Game, Ints]]:
        return type(self), (self.game, self.states)

    @property
    def over(self) -> Bools:
        return np.equal(self.states[:, MOVERS], NOBODY)

    @property
    def truncated(self) -> Bools:
        return np.not_equal(self.states[:, TRUNCATED], 0)

    @property
    def steps(self) -> Ints:
        return self.states[:, STEPS]

    @property
    def scores(self) -> Ints:
        """The result for seat 0 (+1, 0, -1), or with one seat the game's own score."""
        return self.states[:, SCORE]

    def ending(self, row: int) -> str:
        """Why a finished game ended."""
        return self.game.endings[int(self.states[row, ENDING])]

    def waiting(self) -> tuple[Ints, Ints]:
        """The rows and seats of all the decisions that the next step needs."""
        rows, seats = np.divmod(np.flatnonzero(self.legal_counts), self.game.seats)
        return rows, seats

    def reset(self, rows: Ints, seeds: Ints) -> None:
        """Start new games in `rows`."""
        self.states[rows] = _dealt(self.game, seeds)
        _list_rows(self._rules, self.states, rows, self.legal, self.legal_counts)

    def step(self, actions: Ints) -> Floats:
        """Play `actions`, (n, seats), and return the rewards, (n, seats).

        Only the entries of seats that must act are read. If one of those is outside the action
        space, this raises `ValueError` and no game changes.
        """
        if actions.shape != self.legal_counts.shape or actions.dtype.kind not in "iu":
            raise ValueError(f"Actions must be integers of shape {self.legal_counts.shape}.")
        actions = np.ascontiguousarray(actions, np.int64)
        if not _in_space(actions, self.legal_counts, self._action_count):
            raise ValueError(f"An action must be from 0 to {self._action_count - 1}.")
        rewards = np.zeros(actions.shape)
        _step(self._rules, self.states, actions, rewards, self.legal, self.legal_counts)
        return rewards

    def observe(self, rows: Ints, seats: Ints) -> Array:
        """What each seat sees of its game: (len(rows), *observation shape)."""
        observations = np.zeros((len(rows), *self._observation_shape), self._observation_type)
        if len(rows):
            raw = observations.reshape(len(rows), -1).view(np.uint8)
            _observe(self._rules, self.states, self.legal_counts, rows, seats, raw)
        return observations

    def masks(self, rows: Ints, seats: Ints) -> Bools:
        """Which actions each seat may take: (len(rows), action count)."""
        masks = np.zeros((len(rows), self._action_count), np.bool_)
        _mask(self.legal, self.legal_counts, rows, seats, masks)
        return masks


def _dealt(game: Game, seeds: Ints) -> Ints:
    return _deal(game.logic, np.atleast_2d(game.start(seeds)), seeds)


@allocating
def _deal(rules: Rules, starts: Ints, seeds: Ints) -> Ints:
    states = np.empty((len(seeds), starts.shape[1]), np.int64)
    for row in range(len(seeds)):
        start = starts[min(row, len(starts) - 1)]
        for field in range(len(start)):
            states[row, field] = start[field]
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
def _in_space(actions: Ints, counts: Ints, action_count: int) -> bool:
    for row in range(len(actions)):
        for seat in range(actions.shape[1]):
            if counts[row, seat] and not 0 <= actions[row, seat] < action_count:
                return False
    return True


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
def _check_indices(counts: Ints, rows: Ints, seats: Ints) -> None:
    """Compiled code checks no bounds, so what comes from Python is checked here."""
    if len(rows) != len(seats):
        raise ValueError("There must be one seat for each row.")
    for index in range(len(rows)):
        if not (0 <= rows[index] < counts.shape[0] and 0 <= seats[index] < counts.shape[1]):
            raise IndexError("The batch has no such row or seat.")


@compiled
def _observe(rules: Rules, states: Ints, counts: Ints, rows: Ints, seats: Ints, out: Bytes) -> None:
    _check_indices(counts, rows, seats)
    for index in range(len(rows)):
        rules.observe(states[rows[index]], seats[index], out[index])


@compiled
def _mask(legal: Ints, counts: Ints, rows: Ints, seats: Ints, out: Bools) -> None:
    _check_indices(counts, rows, seats)
    for index in range(len(rows)):
        row, seat = rows[index], seats[index]
        for place in range(counts[row, seat]):
            out[index, legal[row, seat, place]] = True
