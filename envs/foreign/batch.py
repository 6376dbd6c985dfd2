"""A batch of a user's environments, stepped one after the other."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sparring.envs.arrays import Array, Bools, Floats, Ints
from sparring.envs.batch import Batch
from sparring.envs.errors import InputError
from sparring.envs.foreign.drivers import Driver, InTurn, drive
from sparring.envs.state import ENDING, HEADER, MOVERS, STEPS, TRUNCATED

if TYPE_CHECKING:
    from sparring.envs.foreign.game import ForeignGame

TERMINATED, CUT_SHORT = 1, 2  # endings


class ForeignBatch(Batch):
    """Its states are only the header. What a masked action does is up to the environment."""

    game: "ForeignGame"

    def __init__(self, game: "ForeignGame", drivers: list[Driver]) -> None:
        super().__init__(game, np.zeros((len(drivers), HEADER), np.int64))
        self.drivers = drivers
        self._tagged = bool(game.seat_spaces)
        for row in range(len(drivers)):
            self._note(row)

    @classmethod
    def around(cls, game: "ForeignGame", env: Any, observation: Any, info: Any) -> "ForeignBatch":
        """The one game that the caller is playing in `env`."""
        with game.running():
            driver = drive(env)
            if tuple((seat.space.shape, seat.action_count) for seat in driver.seats) != game.layout:
                raise InputError("this environment has other spaces")
            if observation is None and not isinstance(driver, InTurn):
                raise InputError("act needs observation= and info=, as the last step gave them")
            driver.look(observation, info)
        return cls(game, [driver])

    @property
    def scores(self) -> Array:
        return np.array([driver.score for driver in self.drivers])

    def retired(self, rows: Ints) -> Bools:
        seats = range(self.game.seats)
        return np.array([[seat in self.drivers[row].retired for seat in seats] for row in rows])

    def uncut(self, rows: Ints) -> "ForeignBatch":
        drivers = [object.__new__(type(self.drivers[row])) for row in rows]
        for driver, row in zip(drivers, rows, strict=True):
            vars(driver).update(vars(self.drivers[row]), sights=self.drivers[row].cut)
        return ForeignBatch(self.game, drivers)

    def reset(self, rows: Ints, seeds: Ints) -> None:
        self.states[rows] = 0
        with self.game.running():
            for row, seed in zip(rows.tolist(), seeds.tolist(), strict=True):
                self.drivers[row].reset(seed)
                self._note(row)

    def _advance(self, actions: Ints, rewards: Floats) -> None:
        with self.game.running():
            for row, own in enumerate(actions.tolist()):
                driver = self.drivers[row]
                if driver.sights:
                    rewards[row] = driver.step(dict(enumerate(own)))
                    self.states[row, STEPS] += 1
                    if self.states[row, STEPS] >= self.game.step_limit:
                        driver.sights, driver.cut = {}, driver.cut | driver.sights
                    self._note(row)

    def _show(self, rows: Ints, seats: Ints, observations: Array) -> None:
        for out, row, seat in zip(observations, rows.tolist(), seats.tolist(), strict=True):
            seen = self.drivers[row].sights[seat].observation
            if self._tagged:
                out[0], out[1 : 1 + seen.size] = seat, seen.ravel()
            else:
                out[...] = seen

    def _note(self, row: int) -> None:
        """Copy a driver's news into the arrays."""
        driver, state = self.drivers[row], self.states[row]
        self.legal_counts[row] = state[MOVERS] = 0
        for seat, (_, legal) in driver.sights.items():
            state[MOVERS] |= 1 << seat
            self.legal_counts[row, seat] = len(legal)
            self.legal[row, seat, : len(legal)] = legal
        if not driver.sights:
            state[TRUNCATED] = sum(1 << seat for seat in driver.cut)
            state[ENDING] = CUT_SHORT if driver.cut else TERMINATED
