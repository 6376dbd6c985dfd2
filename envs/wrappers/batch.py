"""A batch of a user's environments, stepped one after the other."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Array, Bools, Floats, Ints
from sparring.core.user_code.loading import UserCodeError
from sparring.core.user_code.watchdog import guarded_call
from sparring.envs.cloneable import CloneableBatch
from sparring.envs.game import Game
from sparring.envs.state import ENDING, HEADER, MOVERS, RNG_STATE, STEPS, TRUNCATED
from sparring.envs.wrappers.drivers import Driver
from sparring.envs.wrappers.simulator import EnvSimulator, write_observation

STEP_LIMIT = 10_000  # the default. Without one, a stuck player would stall the rating
TERMINATED_ENDING, TRUNCATED_ENDING = 1, 2


class EnvConfig(NamedTuple):
    """What a batch needs to know of its environments."""

    source: str
    """The name under which their failures are reported."""
    step_limit: int
    new_driver: Callable[[], Driver]
    """The function that creates an environment in place of one that has failed."""


class EnvBatch(CloneableBatch):
    """Games in a user's environments. A state is only the header: the rest is in the environment.

    What a masked action does is up to the environment. A game in which the environment raises or
    times out is abandoned, and the others go on.
    """

    def __init__(self, game: Game, drivers: list[Driver], config: EnvConfig) -> None:
        super().__init__(game, np.zeros((len(drivers), HEADER), np.int64))
        self.drivers = drivers
        self._config = config
        self._failed_rows: set[int] = set()  # whose environments must be created anew
        self._prefix_seat = bool(game.seat_spaces)
        for row in range(len(drivers)):
            self._sync(row)

    @property
    def returns(self) -> Floats:
        return np.array([driver.returns for driver in self.drivers])

    def simulator(self) -> EnvSimulator:
        return EnvSimulator(self.game, self.drivers, self._config.source)

    def terminated_seats(self, rows: Ints) -> Bools:
        seats = range(self.game.seats)
        return np.array([[seat in self.drivers[row].terminated for seat in seats] for row in rows])

    def untruncated(self, rows: Ints) -> "EnvBatch":
        drivers = [object.__new__(type(self.drivers[row])) for row in rows]
        for driver, row in zip(drivers, rows, strict=True):
            vars(driver).update(vars(self.drivers[row]), observations=self.drivers[row].truncated)
        return EnvBatch(self.game, drivers, self._config)

    def reset(self, rows: Ints, seeds: Ints) -> None:
        self.states[rows] = 0
        self.states[rows, RNG_STATE] = seeds
        for row, seed in zip(rows.tolist(), seeds.tolist(), strict=True):
            self.failures.pop(row, None)
            try:
                guarded_call(self._config.source, self._reset_driver, row, seed)
            except UserCodeError as error:
                self._fail(row, error)
            else:
                self._sync(row)

    def _reset_driver(self, row: int, seed: int) -> None:
        if row in self._failed_rows:
            self.drivers[row] = self._config.new_driver()
            self._failed_rows.remove(row)
        self.drivers[row].reset(seed)

    def _fail(self, row: int, error: UserCodeError) -> None:
        self._failed_rows.add(row)
        self.abandon({row: str(error)})

    def _step_rows(self, rows: Ints, actions: Ints, rewards: Floats) -> None:
        source, step_limit, _ = self._config
        for row, joint_action in zip(rows.tolist(), actions[rows].tolist(), strict=True):
            driver = self.drivers[row]
            try:
                rewards[row] = guarded_call(source, driver.step, dict(enumerate(joint_action)))
            except UserCodeError as error:
                self._fail(row, error)
                continue
            self.states[row, STEPS] += 1
            if self.states[row, STEPS] >= step_limit:
                driver.observations, driver.truncated = {}, driver.truncated | driver.observations
            self._sync(row)

    def _write_observations(self, rows: Ints, seats: Ints, observations: Array) -> None:
        for out, row, seat in zip(observations, rows.tolist(), seats.tolist(), strict=True):
            write_observation(self.drivers[row], seat, self._prefix_seat, out)

    def _sync(self, row: int) -> None:
        """Copy who must act, their legal actions and any ending from the driver to the arrays."""
        driver, state = self.drivers[row], self.states[row]
        self.legal_counts[row] = state[MOVERS] = 0
        for seat, (_, legal) in driver.observations.items():
            state[MOVERS] |= 1 << seat
            self.legal_counts[row, seat] = len(legal)
            self.legal[row, seat, : len(legal)] = legal
        if not driver.observations:
            state[TRUNCATED] = sum(1 << seat for seat in driver.truncated)
            state[ENDING] = TRUNCATED_ENDING if driver.truncated else TERMINATED_ENDING
