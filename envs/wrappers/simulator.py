"""Searching a user's environment, on a deep copy for every simulation.

A copy gets fresh random generators, but keeps whatever else the environment hides, such as cards
that are already dealt.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sparring.core.arrays import Array, Ints
from sparring.core.user_code.loading import UserCodeError
from sparring.core.user_code.watchdog import guarded_call
from sparring.envs.cloneable import FAILED, Positions, Simulator
from sparring.envs.game import Game
from sparring.envs.wrappers.drivers import Driver

HORIZON = 500  # steps, after which a rollout is scored as it stands
TRIAL_STEPS = 4


class EnvSimulator(Simulator):
    """A simulator whose positions are drivers, or None where the environment has failed."""

    def __init__(self, game: Game, drivers: Sequence[Driver], source: str) -> None:
        super().__init__()
        self._seats, self._space = game.seats, game.observation_space
        self._drivers, self._source, self._prefix_seat = drivers, source, bool(game.seat_spaces)

    def roots(self, rows: Ints, seats: Ints, seeds: Ints) -> list[Driver | None]:
        generators = map(np.random.default_rng, seeds)
        pairs = zip(rows, generators, strict=True)
        return [self._try(self._drivers[row].clone, rng) for row, rng in pairs]

    def children(
        self, positions: Sequence[Driver | None], actions: Ints, seeds: Ints
    ) -> list[Driver | None]:
        return [
            driver if driver and self._try(driver.step, dict(enumerate(joint_action))) else None
            for driver, joint_action in zip(positions, actions.tolist(), strict=True)
        ]

    def describe(self, positions: Sequence[Driver | None]) -> Positions:
        movers, legal = np.full(len(positions), FAILED), [np.zeros(0, np.int64)]
        returns = np.zeros((len(positions), self._seats))
        counts = np.zeros(returns.shape, np.int64)
        for index, driver in enumerate(positions):
            if driver:
                movers[index] = sum(1 << seat for seat in driver.observations)
                returns[index] = driver.returns
                for seat in sorted(driver.observations):
                    legal.append(driver.observations[seat].legal)
                    counts[index, seat] = len(legal[-1])
        return Positions(movers, returns, counts, np.concatenate(legal))

    def observe(self, positions: Sequence[Driver | None], seats: Ints) -> Array:
        observations = np.zeros((len(positions), *self._space.shape), self._space.dtype)
        for out, driver, seat in zip(observations, positions, seats.tolist(), strict=True):
            if driver:
                write_observation(driver, seat, self._prefix_seat, out)
        return observations

    def roll_out(self, position: Driver, seed: int) -> Sequence[float] | None:
        rng = np.random.default_rng(seed)
        for _ in range(HORIZON):
            if not (views := position.observations.items()):
                break
            actions = {seat: int(legal[rng.integers(len(legal))]) for seat, (_, legal) in views}
            if not self._try(position.step, actions):
                return None
        return position.returns

    def _try(self, method: Callable[[Any], Any], argument: Any) -> Any:
        try:
            return guarded_call(self._source, method, argument)
        except UserCodeError as error:
            self.failures.append(str(error))
            return None


def write_observation(driver: Driver, seat: int, prefix_seat: bool, out: Array) -> None:
    """Write the seat's observation into zeros. A seat that is not to act observes nothing."""
    if (view := driver.observations.get(seat)) is None:
        return
    if prefix_seat:
        out[0], out[1 : 1 + view.observation.size] = seat, view.observation.ravel()
    else:
        out[...] = view.observation


def can_be_copied(drivers: Sequence[Driver]) -> bool:
    """Return whether a game goes as it would have gone, while copies of it are made and played.

    The drivers must all have started with the same seed.
    """
    *plain, copied = drivers
    try:
        expected, *others = (_trajectory(driver, copying=False) for driver in plain)
        trajectory = _trajectory(copied, copying=True)
    except Exception:  # whatever copying the user's objects raises
        return False
    # Nothing can be told of a game that does not follow its seed.
    return trajectory == expected or any(other != expected for other in others)


def _trajectory(driver: Driver, copying: bool) -> list[object]:
    """Return the first few returns and observations. With `copying`, also step a copy each time."""
    steps: list[object] = []
    while driver.observations and len(steps) < 2 * TRIAL_STEPS:
        actions = {seat: int(view.legal[0]) for seat, view in driver.observations.items()}
        clone = driver.clone() if copying else driver
        clone.step(actions)
        if copying:
            driver.step(actions)
        for each in (clone, driver):
            steps.append(
                (each.returns, [s.observation.tobytes() for s in each.observations.values()])
            )
    return steps
